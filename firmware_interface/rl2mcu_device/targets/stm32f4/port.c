/* ST's STM32F4, with one bank of flash. It runs from the internal oscillator, so any crystal will do. */
#include "port.h"

#define RCC_CR REGISTER(0x40023800)
#define RCC_CR_HSION FIELD(0, 1)
#define RCC_CR_PLLON FIELD(24, 1)
#define RCC_CR_PLLRDY FIELD(25, 1)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_PLLCFGR_PLLM0 FIELD(0, 1)
#define RCC_PLLCFGR_PLLN0 FIELD(6, 1)
#define RCC_PLLCFGR_PLLP0 FIELD(16, 1)
#define RCC_PLLCFGR_PLLQ0 FIELD(24, 1)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_CFGR_SW1 FIELD(1, 1)
#define RCC_CFGR_SWS0 FIELD(2, 1)
#define RCC_CFGR_SWS1 FIELD(3, 1)
#define RCC_CFGR_PPRE1(value) FIELD(10, value)
#define RCC_CFGR_PPRE2(value) FIELD(13, value)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_AHB1ENR_GPIOAEN FIELD(0, 1)
#define RCC_APB1ENR REGISTER(0x40023840)
#define RCC_APB1ENR_USART2EN FIELD(17, 1)
#define RCC_APB1ENR_USART3EN FIELD(18, 1)
#define RCC_APB1ENR_PWREN FIELD(28, 1)
#define RCC_APB2ENR REGISTER(0x40023844)
#define RCC_APB2ENR_USART1EN FIELD(4, 1)
#define PWR_CR REGISTER(0x40007000)
#if PORT_STM32F446
#define PWR_CR_ODEN FIELD(16, 1)
#define PWR_CR_ODSWEN FIELD(17, 1)
#define PWR_CSR REGISTER(0x40007004)
#define PWR_CSR_ODRDY FIELD(16, 1)
#define PWR_CSR_ODSWRDY FIELD(17, 1)
#endif
#define FLASH_ACR REGISTER(0x40023C00)
#define FLASH_ACR_LATENCY(value) FIELD(0, value)
#define FLASH_ACR_PRFTEN FIELD(8, 1)
#define FLASH_ACR_ICEN FIELD(9, 1)
#define FLASH_ACR_DCEN FIELD(10, 1)
#define FLASH_ACR_DCRST FIELD(12, 1)
#define FLASH_KEYR REGISTER(0x40023C04)
#define FLASH_SR REGISTER(0x40023C0C)
#define FLASH_SR_WRPERR FIELD(4, 1)
#define FLASH_SR_PGAERR FIELD(5, 1)
#define FLASH_SR_PGPERR FIELD(6, 1)
#define FLASH_SR_PGSERR FIELD(7, 1)
#define FLASH_SR_BSY FIELD(16, 1)
#define FLASH_CR REGISTER(0x40023C10)
#define FLASH_CR_PG FIELD(0, 1)
#define FLASH_CR_SER FIELD(1, 1)
#define FLASH_CR_SNB(value) FIELD(3, value)
#define FLASH_CR_PSIZE(value) FIELD(8, value)
#define FLASH_CR_STRT FIELD(16, 1)
#define FLASH_CR_LOCK FIELD(31, 1)
#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_PUPDR REGISTER(0x4002000C)
#define GPIOA_AFRL REGISTER(0x40020020)
#define GPIOB_MODER REGISTER(0x40020400)
#define USART1_IRQ 37
#define USART1_SR REGISTER(0x40011000)
#define USART1_SR_RXNE FIELD(5, 1)
#define USART1_SR_ORE FIELD(3, 1)
#define USART1_SR_TXE FIELD(7, 1)
#define USART1_DR REGISTER(0x40011004)
#define USART1_BRR REGISTER(0x40011008)
#define USART1_CR1 REGISTER(0x4001100C)
#define USART1_CR1_RE FIELD(2, 1)
#define USART1_CR1_TE FIELD(3, 1)
#define USART1_CR1_RXNEIE FIELD(5, 1)
#define USART1_CR1_UE FIELD(13, 1)
#define USART2_IRQ 38
#define USART2_SR REGISTER(0x40004400)
#define USART3_IRQ 39
#define USART3_SR REGISTER(0x40004800)
#define DBG_DBGMCU_CR REGISTER(0xE0042004)
#define DBG_DBGMCU_CR_DBG_SLEEP FIELD(0, 1)

/* These are in the reference manual, RM0090, and not in the SVD. */
#define UNIQUE_ID ((const volatile uint32_t *)0x1FFF7A10)
#define VOLTAGE_SCALE(value) ((uint32_t)(value) << 14)
#define PLL_FIELDS 0x0F437FFFu

#define FLASH_ERRORS (FLASH_SR_WRPERR | FLASH_SR_PGAERR | FLASH_SR_PGPERR | FLASH_SR_PGSERR)
#define BY_WORDS FLASH_CR_PSIZE(2)
#define RECEIVED (USART1_SR_RXNE | USART1_SR_ORE)

#define GPIO_CLOCKS RCC_AHB1ENR
#define GPIOA_CLOCK RCC_AHB1ENR_GPIOAEN
#define USART_REGISTER(number) USART##number##_SR
#include "stm32.h"

#define INTERNAL_HZ 16000000
#define MHZ (BOARD_CLOCK_HZ / 1000000)
/* The PLL multiplies 1 MHz up to between 192 and 432, and then divides by this. */
#define PLL_DIVISOR (MHZ >= 96 ? 2 : MHZ >= 48 ? 4 : 8)
/* Both peripheral buses run at no more than 42 MHz, or 45 in over-drive. */
#define BUS_SHIFT (MHZ > 84 ? 2 : 1)

/* The chip's ROM starts a firmware without a reset, and the PLL can be set only while it is off. */
static void return_to_oscillator(void) {
    RCC_CR |= RCC_CR_HSION;
    RCC_CFGR = RCC_CFGR_PPRE1(3 + BUS_SHIFT) | RCC_CFGR_PPRE2(3 + BUS_SHIFT);
    comes_to(&RCC_CFGR, RCC_CFGR_SWS0 | RCC_CFGR_SWS1, 0);
    RCC_CR &= ~RCC_CR_PLLON;
    comes_to(&RCC_CR, RCC_CR_PLLRDY, 0);
}

/* To the chip's highest scale, whichever a bootloader has left. The PLL must be off. */
static void raise_voltage(void) {
#if PORT_STM32F401
    PWR_CR = (PWR_CR & ~VOLTAGE_SCALE(3)) | VOLTAGE_SCALE(2);
#elif PORT_STM32F411 || PORT_STM32F446
    PWR_CR |= VOLTAGE_SCALE(3);
#else
    /* An F407's field has one bit. A slower chip may be an F401, which does not allow it. */
    if (MHZ > 84) PWR_CR |= VOLTAGE_SCALE(1);
#endif
}

#if PORT_STM32F446
/* Above 168 MHz. The PLL must be on, and not yet in use. */
static int start_over_drive(void) {
    PWR_CR |= PWR_CR_ODEN;
    if (!COMES_TRUE(PWR_CSR, PWR_CSR_ODRDY)) return 0;
    PWR_CR |= PWR_CR_ODSWEN;
    return COMES_TRUE(PWR_CSR, PWR_CSR_ODSWRDY);
}
#endif

/* Returns the CPU's rate, which stays that of the oscillator if the PLL does not lock. */
static uint32_t start_clock(void) {
    const uint32_t multiplier = MHZ * PLL_DIVISOR;
    return_to_oscillator();
    start_peripheral(&RCC_APB1ENR, RCC_APB1ENR_PWREN);
    raise_voltage();
    FLASH_ACR = FLASH_ACR_LATENCY((MHZ - 1) / 30) | FLASH_ACR_PRFTEN | FLASH_ACR_ICEN | FLASH_ACR_DCEN;
    RCC_PLLCFGR = (RCC_PLLCFGR & ~PLL_FIELDS) | 16 * RCC_PLLCFGR_PLLM0 | multiplier * RCC_PLLCFGR_PLLN0 |
                  (PLL_DIVISOR / 2 - 1) * RCC_PLLCFGR_PLLP0 | (multiplier + 47) / 48 * RCC_PLLCFGR_PLLQ0;
    RCC_CR |= RCC_CR_PLLON;
    if (!COMES_TRUE(RCC_CR, RCC_CR_PLLRDY)) return INTERNAL_HZ;
#if PORT_STM32F446
    if (MHZ > 168 && !start_over_drive()) return INTERNAL_HZ;
#endif
    RCC_CFGR |= RCC_CFGR_SW1;
    return COMES_TRUE(RCC_CFGR, RCC_CFGR_SWS1) ? BOARD_CLOCK_HZ : INTERNAL_HZ;
}

static int uart_read(void *context) {
    (void)context;
    /* Reading SR and then DR also clears an overrun. */
    return OF_USART(USART1_SR) & RECEIVED ? (uint8_t)OF_USART(USART1_DR) : -1;
}

static void uart_write(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    while (size--) {
        while (!(OF_USART(USART1_SR) & USART1_SR_TXE)) continue;
        OF_USART(USART1_DR) = *bytes++;
    }
}

static void wait_for_flash(void) {
    __asm__ volatile("dsb" ::: "memory");
    while (FLASH_SR & FLASH_SR_BSY) continue;
}

static void unlock_flash(uint32_t operation) {
    if (FLASH_CR & FLASH_CR_LOCK) FLASH_KEYR = FLASH_KEY1, FLASH_KEYR = FLASH_KEY2;
    FLASH_SR = FLASH_ERRORS;
    /* The data cache would go on holding what was there before. It can be emptied only while it is off. */
    FLASH_ACR &= ~FLASH_ACR_DCEN;
    FLASH_CR = operation | BY_WORDS;
}

/* Returns the errors since it was unlocked. */
static uint32_t lock_flash(void) {
    wait_for_flash();
    FLASH_CR = FLASH_CR_LOCK;
    FLASH_ACR |= FLASH_ACR_DCRST;
    FLASH_ACR &= ~FLASH_ACR_DCRST;
    FLASH_ACR |= FLASH_ACR_DCEN;
    return FLASH_SR & FLASH_ERRORS;
}

static uint32_t erase(void *context, unsigned slot, uint32_t offset) {
    const rl2mcu_config *config = context;
    /* The first 128 KiB are five small sectors, and never in a slot. Two of 16 KiB may keep the version. */
    const uint32_t at = ((uintptr_t)config->slots[slot] + offset) % 0x100000;
    const uint32_t sector = RL2MCU_SIGNED && at < 0x10000 ? at / 0x4000 : 4 + at / PAGE_BYTES;
    unlock_flash(FLASH_CR_SER | FLASH_CR_SNB(sector));
    FLASH_CR |= FLASH_CR_STRT;
    return lock_flash() ? 0 : PAGE_BYTES;
}

static int program(void *context, unsigned slot, uint32_t offset, const uint32_t *words, uint32_t size) {
    const rl2mcu_config *config = context;
    volatile uint32_t *flash = &REGISTER(config->slots[slot] + offset);
    uint32_t wrong = 0;
    unlock_flash(FLASH_CR_PG);
    for (uint32_t i = 0; i < size / 4; i++) {
        flash[i] = words[i];
        wait_for_flash();
        wrong |= flash[i] ^ words[i];
    }
    return (lock_flash() | wrong) != 0;
}

void port_start(rl2mcu_config *config) {
    config->ticks_per_second = start_clock();
    DBG_DBGMCU_CR |= DBG_DBGMCU_CR_DBG_SLEEP; /* Or a probe could not attach while the CPU sleeps. */
    if (BOARD_UART == 1) RCC_APB2ENR |= RCC_APB2ENR_USART1EN;
    else RCC_APB1ENR |= BOARD_UART == 2 ? RCC_APB1ENR_USART2EN : RCC_APB1ENR_USART3EN;
    give_to_usart(BOARD_TX_PIN);
    give_to_usart(BOARD_RX_PIN);
    OF_USART(USART1_BRR) = ((config->ticks_per_second >> BUS_SHIFT) + BOARD_BAUD / 2) / BOARD_BAUD;
    OF_USART(USART1_CR1) = USART1_CR1_UE | USART1_CR1_TE | USART1_CR1_RE | USART1_CR1_RXNEIE;
    wake_on_interrupt(IRQ);
    start_cycle_counter();

    config->context = config;
    config->read = uart_read;
    config->write = uart_write;
    /* With no PLL this is QEMU, which faults on reading the id. */
    if (config->ticks_per_second == BOARD_CLOCK_HZ) config->chip_id = chip_id;
    config->ticks = read_cycle_counter;
    config->erase = erase;
    config->program = program;
    share_memory(config);
}

void port_wait(void) {
    forget_interrupt(IRQ);
    if (!(OF_USART(USART1_SR) & RECEIVED)) sleep_until_interrupt();
}
