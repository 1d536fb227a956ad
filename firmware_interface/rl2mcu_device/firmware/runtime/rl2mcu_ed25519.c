/* Verify Ed25519 signatures, as RFC 8032 defines them. It holds no secret, so its time may depend on its input.
 * It is strict: a key or an R that is not canonical or has a small order is refused, and so is an S that is not reduced. */
#include "rl2mcu.h"

#include "sha512.h"
#include "field25519.h"

/* On the curve -x^2 + y^2 = 1 + d x^2 y^2, the point (x / z, y / z), with t = x y / z. */
typedef struct {
    number x, y, z, t;
} point;

static const number D = {{0x135978A3, 0x75EB4DCA, 0x4141D8AB, 0x00700A4D, 0x7779E898, 0x8CC74079, 0x2B6FFE73, 0x52036CEE}};
static const number ROOT_OF_MINUS_ONE = {{0x4A0EA0B0, 0xC4EE1B27, 0xAD2FE478, 0x2F431806, 0x3DFBD7A7, 0x2B4D0099, 0x4FC1DF0B, 0x2B832480}};
/* Of the base point. */
static const number ORDER = {{0x5CF5D3ED, 0x5812631A, 0xA2F79CD6, 0x14DEF9DE, 0x00000000, 0x00000000, 0x00000000, 0x10000000}};
static const uint8_t BASE[32] = {0x58, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66,
                                 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66, 0x66};

/* The formula is complete: it doubles too. */
static void add_point(point *sum, const point *a, const point *b) {
    number e, f, g, h, other;
    subtract(&f, &a->y, &a->x);
    subtract(&other, &b->y, &b->x);
    multiply(&f, &f, &other);
    add(&h, &a->y, &a->x);
    add(&other, &b->y, &b->x);
    multiply(&h, &h, &other);
    subtract(&e, &h, &f);
    add(&h, &h, &f);
    multiply(&other, &a->t, &b->t);
    multiply(&other, &other, &D);
    add(&other, &other, &other);
    multiply(&g, &a->z, &b->z);
    add(&g, &g, &g);
    subtract(&f, &g, &other);
    add(&g, &g, &other);
    multiply(&sum->x, &e, &f);
    multiply(&sum->y, &g, &h);
    multiply(&sum->z, &f, &g);
    multiply(&sum->t, &e, &h);
}

static int has_small_order(const point *a) {
    point multiple;
    add_point(&multiple, a, a);
    add_point(&multiple, &multiple, &multiple);
    add_point(&multiple, &multiple, &multiple);
    return are_equal(&multiple.x, &ZERO);
}

/* Gives 0 unless the bytes are the one encoding of a point that has a large order. */
static int decode(point *a, const uint8_t bytes[32]) {
    number u, v, *const x = &a->x, *const work = &a->t;
    load(&a->y, bytes);
    a->y.word[7] &= 0x7FFFFFFF;
    if (take_away(&a->y, &PRIME)) return 0;
    /* x^2 is u / v. Then x is u (u v)^((p - 5) / 8), or that times the root of -1. */
    multiply(&u, &a->y, &a->y);
    multiply(&v, &u, &D);
    subtract(&u, &u, &ONE);
    add(&v, &v, &ONE);
    multiply(x, &u, &v);
    raise_for_root(x);
    multiply(x, x, &u);
    for (unsigned tries = 0;; tries++) {
        multiply(work, x, x);
        multiply(work, work, &v);
        if (are_equal(work, &u)) break;
        if (tries) return 0;
        multiply(x, x, &ROOT_OF_MINUS_ONE);
    }
    reduce(x);
    if (bit(x, 0) != bytes[31] >> 7u) subtract(x, &ZERO, x);
    a->z = ONE;
    multiply(&a->t, x, &a->y);
    return !has_small_order(a);
}

/* SHA-512 of R, the key and the message, modulo the order. Out of line, so that its stack is free again after. */
#if defined(__GNUC__)
__attribute__((noinline))
#endif
static void challenge(number *k, const uint8_t *r, const uint8_t *key, const uint8_t *message, size_t size) {
    sha512 hash;
    uint8_t digest[64];
    sha512_begin(&hash);
    sha512_add(&hash, r, 32);
    sha512_add(&hash, key, 32);
    sha512_add(&hash, message, size);
    sha512_end(&hash, digest);
    *k = ZERO;
    for (unsigned place = 512; place--;) {
        add(k, k, k);
        k->word[0] |= (uint32_t)digest[place / 8] >> place % 8 & 1;
        take_away(k, &ORDER);
    }
}

static int have_same_ratio(const number *a, const number *of_a, const number *b, const number *of_b) {
    number left, right;
    multiply(&left, a, of_b);
    multiply(&right, b, of_a);
    return are_equal(&left, &right);
}

int rl2mcu_ed25519_verify(void *context, const uint8_t *key, const uint8_t *signature, const uint8_t *message, size_t size) {
    number s, k;
    point base, minus_key, sum, *const r = &base;
    (void)context;
    load(&s, signature + 32);
    if (take_away(&s, &ORDER) || !decode(&minus_key, key) || !decode(&base, BASE)) return -1;
    subtract(&minus_key.x, &ZERO, &minus_key.x);
    subtract(&minus_key.t, &ZERO, &minus_key.t);
    challenge(&k, signature, key, message, size);
    /* s B - k A must be R. */
    sum.x = sum.t = ZERO;
    sum.y = sum.z = ONE;
    for (unsigned place = 253; place--;) {
        add_point(&sum, &sum, &sum);
        if (bit(&s, place)) add_point(&sum, &sum, &base);
        if (bit(&k, place)) add_point(&sum, &sum, &minus_key);
    }
    if (!decode(r, signature)) return -1;
    return have_same_ratio(&sum.x, &sum.z, &r->x, &r->z) && have_same_ratio(&sum.y, &sum.z, &r->y, &r->z) ? 0 : -1;
}
