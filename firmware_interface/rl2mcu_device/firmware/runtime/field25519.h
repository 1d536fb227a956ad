/* Numbers modulo p = 2^255 - 19, as eight words with the lowest first. Any value below 2^256 is allowed. */
typedef struct {
    uint32_t word[8];
} number;

static const number ZERO = {{0}}, ONE = {{1}};
static const number PRIME = {{0xFFFFFFED, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0x7FFFFFFF}};

static void load(number *to, const uint8_t *bytes) {
    *to = ZERO;
    for (unsigned i = 0; i < 32; i++) to->word[i / 4] |= (uint32_t)bytes[i] << i % 4 * 8;
}

static unsigned bit(const number *x, unsigned place) { return x->word[place / 32] >> place % 32 & 1; }

/* Take `modulus` from x, and give 1, unless x is the smaller. */
static int take_away(number *x, const number *modulus) {
    number left;
    uint32_t borrow = 0;
    for (unsigned i = 0; i < 8; i++) {
        const uint64_t difference = (uint64_t)x->word[i] - modulus->word[i] - borrow;
        left.word[i] = (uint32_t)difference;
        borrow = (uint32_t)(difference >> 63);
    }
    if (!borrow) *x = left;
    return !borrow;
}

static void reduce(number *x) {
    while (take_away(x, &PRIME)) continue;
}

/* 2^256 is 38. */
static void fold(number *x, uint32_t overflow) {
    while (overflow) {
        uint32_t carry = 38 * overflow;
        for (unsigned i = 0; i < 8 && carry; i++) carry = (x->word[i] += carry) < carry;
        overflow = carry;
    }
}

static void add(number *sum, const number *a, const number *b) {
    uint64_t carry = 0;
    for (unsigned i = 0; i < 8; i++, carry >>= 32) sum->word[i] = (uint32_t)(carry += (uint64_t)a->word[i] + b->word[i]);
    fold(sum, (uint32_t)carry);
}

/* a - b + 4p, which is a + ~b + 2^256 - 75. */
static void subtract(number *difference, const number *a, const number *b) {
    uint64_t carry = 0;
    for (unsigned i = 0; i < 8; i++, carry >>= 32) {
        carry += (uint64_t)a->word[i] + (uint32_t)~b->word[i] + (i ? 0xFFFFFFFF : 0xFFFFFFB5);
        difference->word[i] = (uint32_t)carry;
    }
    fold(difference, (uint32_t)carry);
}

/* Written out, since most of the time goes here and a compiler that is asked for small code keeps its loops. */
#define ONCE(name, value, body) { const unsigned name = value; body }
#define TWICE(name, first, body) ONCE(name, first, body) ONCE(name, first + 1, body)
#define EIGHT_TIMES(name, body) do { TWICE(name, 0, body) TWICE(name, 2, body) TWICE(name, 4, body) TWICE(name, 6, body) } while (0)

static void multiply(number *product, const number *a, const number *b) {
    uint32_t wide[16];
    uint64_t carry;
    EIGHT_TIMES(i, wide[i] = 0;);
    for (unsigned i = 0; i < 8; i++) {
        const uint32_t factor = a->word[i];
        uint32_t *const row = wide + i, high = 0;
        EIGHT_TIMES(j, {
            const uint64_t term = (uint64_t)factor * b->word[j] + row[j] + high;
            row[j] = (uint32_t)term;
            high = (uint32_t)(term >> 32);
        });
        row[8] = high;
    }
    carry = 0;
    for (unsigned i = 0; i < 8; i++, carry >>= 32) product->word[i] = (uint32_t)(carry += (uint64_t)38 * wide[i + 8] + wide[i]);
    fold(product, (uint32_t)carry);
}

static int are_equal(const number *a, const number *b) {
    number difference;
    uint32_t any = 0;
    subtract(&difference, a, b);
    reduce(&difference);
    for (unsigned i = 0; i < 8; i++) any |= difference.word[i];
    return !any;
}

/* To the power (p - 5) / 8, which is 2^252 - 3: every bit is set but the second. */
static void raise_for_root(number *x) {
    const number base = *x;
    for (unsigned place = 251; place--;) {
        multiply(x, x, x);
        if (place != 1) multiply(x, x, &base);
    }
}
