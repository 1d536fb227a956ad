/* ST's STM32H743, from reset. It runs from the internal oscillator, so it needs no crystal and no ST-LINK. */
#include "port.h"

#define PWR_CSR1 REGISTER(0x58024804)
#define PWR_CSR1_ACTVOSRDY FIELD(13, 1)
#define PWR_CR3 REGISTER(0x5802480C)
#define PWR_CR3_BYPASS FIELD(0, 1)
#define PWR_CR3_LDOEN FIELD(1, 1)
#define PWR_CR3_SCUEN FIELD(2, 1)
#define PWR_D3CR REGISTER(0x58024818)
#define PWR_D3CR_VOSRDY FIELD(13, 1)
#define PWR_D3CR_VOS(value) FIELD(14, value)
#define SYSCFG_PWRCR REGISTER(0x5800042C)
#define SYSCFG_PWRCR_ODEN FIELD(0, 1)
#define RCC_CR REGISTER(0x58024400)
#define RCC_CR_PLL1ON FIELD(24, 1)
#define RCC_CR_PLL1RDY FIELD(25, 1)
#define RCC_CFGR REGISTER(0x58024410)
#define RCC_CFGR_SW(value) FIELD(0, value)
#define RCC_CFGR_SWS(value) FIELD(3, value)
#define RCC_D1CFGR REGISTER(0x58024418)
#define RCC_D1CFGR_HPRE(value) FIELD(0, value)
#define RCC_D1CFGR_D1PPRE(value) FIELD(4, value)
#define RCC_D2CFGR REGISTER(0x5802441C)
#define RCC_D2CFGR_D2PPRE1(value) FIELD(4, value)
#define RCC_D2CFGR_D2PPRE2(value) FIELD(8, value)
#define RCC_D3CFGR REGISTER(0x58024420)
#define RCC_D3CFGR_D3PPRE(value) FIELD(4, value)
#define RCC_PLLCKSELR REGISTER(0x58024428)
#define RCC_PLLCKSELR_DIVM1(value) FIELD(4, value)
#define RCC_PLLCFGR REGISTER(0x5802442C)
#define RCC_PLLCFGR_PLL1RGE(value) FIELD(2, value)
#define RCC_PLLCFGR_DIVP1EN FIELD(16, 1)
#define RCC_PLLCFGR_DIVR1EN FIELD(18, 1)
#define RCC_PLL1DIVR REGISTER(0x58024430)
#define RCC_PLL1DIVR_N1(value) FIELD(0, value)
#define RCC_PLL1DIVR_P1(value) FIELD(9, value)
#define RCC_PLL1DIVR_Q1(value) FIELD(16, value)
#define RCC_PLL1DIVR_R1(value) FIELD(24, value)
#define RCC_D2CCIP2R REGISTER(0x58024454)
#define RCC_D2CCIP2R_USART28SEL(value) FIELD(0, value)
#define RCC_D2CCIP2R_USART16SEL(value) FIELD(3, value)
#define RCC_AHB4ENR REGISTER(0x580244E0)
#define RCC_AHB4ENR_GPIOAEN FIELD(0, 1)
#define RCC_APB1LENR REGISTER(0x580244E8)
#define RCC_APB1LENR_USART2EN FIELD(17, 1)
#define RCC_APB1LENR_USART3EN FIELD(18, 1)
#define RCC_APB2ENR REGISTER(0x580244F0)
#define RCC_APB2ENR_USART1EN FIELD(4, 1)
#define RCC_APB4ENR REGISTER(0x580244F4)
#define RCC_APB4ENR_SYSCFGEN FIELD(1, 1)
#define FLASH_ACR REGISTER(0x52002000)
#define FLASH_ACR_LATENCY(value) FIELD(0, value)
#define FLASH_ACR_WRHIGHFREQ(value) FIELD(4, value)
#define FLASH_KEYR1 REGISTER(0x52002004)
#define FLASH_CR1 REGISTER(0x5200200C)
#define FLASH_CR1_LOCK FIELD(0, 1)
#define FLASH_CR1_PG FIELD(1, 1)
#define FLASH_CR1_SER FIELD(2, 1)
#define FLASH_CR1_PSIZE(value) FIELD(4, value)
#define FLASH_CR1_START FIELD(7, 1)
#define FLASH_CR1_SNB(value) FIELD(8, value)
#define FLASH_SR1 REGISTER(0x52002010)
#define FLASH_SR1_BSY FIELD(0, 1)
#define FLASH_SR1_QW FIELD(2, 1)
#define FLASH_SR1_WRPERR FIELD(17, 1)
#define FLASH_SR1_PGSERR FIELD(18, 1)
#define FLASH_SR1_STRBERR FIELD(19, 1)
#define FLASH_SR1_INCERR FIELD(21, 1)
#define FLASH_SR1_OPERR FIELD(22, 1)
#define FLASH_SR1_SNECCERR FIELD(25, 1)
#define FLASH_SR1_DBECCERR FIELD(26, 1)
#define FLASH_CCR1 REGISTER(0x52002014)
#define FLASH_KEYR2 REGISTER(0x52002104)
#define GPIOA_MODER REGISTER(0x58020000)
#define GPIOA_PUPDR REGISTER(0x5802000C)
#define GPIOA_AFRL REGISTER(0x58020020)
#define GPIOB_MODER REGISTER(0x58020400)
#define USART1_IRQ 37
#define USART1_CR1 REGISTER(0x40011000)
#define USART1_CR1_UE FIELD(0, 1)
#define USART1_CR1_RE FIELD(2, 1)
#define USART1_CR1_TE FIELD(3, 1)
#define USART1_CR1_RXNEIE FIELD(5, 1)
#define USART1_CR3 REGISTER(0x40011008)
#define USART1_CR3_OVRDIS FIELD(12, 1)
#define USART1_BRR REGISTER(0x4001100C)
#define USART1_ISR REGISTER(0x4001101C)
#define USART1_ISR_RXNE FIELD(5, 1)
#define USART1_ISR_TXE FIELD(7, 1)
#define USART1_RDR REGISTER(0x40011024)
#define USART1_TDR REGISTER(0x40011028)
#define USART2_IRQ 38
#define USART2_CR1 REGISTER(0x40004400)
#define USART3_IRQ 39
#define USART3_CR1 REGISTER(0x40004800)
#define GPV_AXI_TARG7_FN_MOD REGISTER(0x51008108)
#define DBGMCU_IDCODE REGISTER(0x5C001000)
#define DBGMCU_CR REGISTER(0x5C001004)
#define DBGMCU_CR_DBG_SLEEPD1 FIELD(0, 1)
#define UNIQUE_ID ((const volatile uint32_t *)0x1FF1E800)

#define SCB_CCR REGISTER(0xE000ED14)
#define SCB_CCR_BFHFNMIGN FIELD(8, 1)
#define SCB_CCR_DC FIELD(16, 1)
#define SCB_CCR_IC FIELD(17, 1)
#define SCB_ICIALLU REGISTER(0xE000EF50)
#define SCB_DCIMVAC REGISTER(0xE000EF5C)
#define SCB_DCISW REGISTER(0xE000EF60)
#define SCB_DCISW_SET(value) FIELD(5, value)
#define SCB_DCISW_WAY(value) FIELD(30, value)
#define SCB_DCCISW REGISTER(0xE000EF74)
#define MPU_CTRL REGISTER(0xE000ED94)
#define MPU_CTRL_ENABLE FIELD(0, 1)
#define MPU_CTRL_HFNMIENA FIELD(1, 1)
#define MPU_CTRL_PRIVDEFENA FIELD(2, 1)
#define MPU_RNR REGISTER(0xE000ED98)
#define MPU_RBAR REGISTER(0xE000ED9C)
#define MPU_RASR REGISTER(0xE000EDA0)
#define MPU_RASR_ENABLE FIELD(0, 1)
#define MPU_RASR_SIZE(value) FIELD(1, value)
#define MPU_RASR_SRD(value) FIELD(8, value)
#define MPU_RASR_XN FIELD(28, 1)

#define GPIO_CLOCKS RCC_AHB4ENR
#define GPIOA_CLOCK RCC_AHB4ENR_GPIOAEN
#define USART_REGISTER(number) USART##number##_CR1
#include "stm32.h"

#define INTERNAL_HZ 64000000
#define REVISION (DBGMCU_IDCODE >> 16)
/* Y is 0x1003. */
#define REVISION_X 0x2001
#define REVISION_V 0x2003
#define SCALE_1_MHZ 400

/* A flash word has one ECC, and is a line of the data cache too: 16 KiB of them, in four ways. */
#define WORD_BYTES 32
#define CACHE_LINES 512
#define BANK_BYTES 0x100000
/* Each bank has its own registers. The first set serves the lower addresses, even if the banks are swapped. */
#define OF_BANK(first, address) (&first)[(address) / BANK_BYTES % 2 * (&FLASH_KEYR2 - &FLASH_KEYR1)]
/* FLASH_CCR1 clears each flag by the bit in the same place. */
#define FLASH_ERRORS (FLASH_SR1_WRPERR | FLASH_SR1_PGSERR | FLASH_SR1_STRBERR | FLASH_SR1_INCERR | FLASH_SR1_OPERR)
#define ECC_ERRORS (FLASH_SR1_SNECCERR | FLASH_SR1_DBECCERR)
#define BY_32_BITS FLASH_CR1_PSIZE(2)

static void barrier(void) { __asm__ volatile("dsb\n isb" ::: "memory"); }

/* After a power-on, RAM may not be written until the supply is chosen and steady. So this must use no stack. */
__attribute__((used)) static void start_supply(void) {
    PWR_CR3 = (PWR_CR3 & ~(PWR_CR3_SCUEN | PWR_CR3_BYPASS)) | PWR_CR3_LDOEN;
    while (!(PWR_CSR1 & PWR_CSR1_ACTVOSRDY)) continue;
    /* Before revision X, two reads of the AXI SRAM at once can give wrong data. This allows only one. */
    if (REVISION < REVISION_X) GPV_AXI_TARG7_FN_MOD = 1;
}

__attribute__((naked)) void port_reset(void) { __asm__("bl start_supply\n b reset"); }

/* A Cortex-M7 reads ahead of its program, and can hang on external memory that is not there. One region of 4 GiB
 * that allows nothing, less its first three eighths and its last, bars 0x60000000 to 0xDFFFFFFF. */
static void bar_external_memory(void) {
    MPU_RNR = 0;
    MPU_RBAR = 0;
    MPU_RASR = MPU_RASR_XN | MPU_RASR_SRD(0x87) | MPU_RASR_SIZE(31) | MPU_RASR_ENABLE;
    MPU_CTRL = MPU_CTRL_PRIVDEFENA | MPU_CTRL_HFNMIENA | MPU_CTRL_ENABLE;
    barrier();
}

/* Returns the most MHz that the core's voltage then allows. Scale 0 is reached only from scale 1. */
static uint32_t raise_voltage(void) {
    PWR_D3CR = PWR_D3CR_VOS(3);
    (void)PWR_D3CR;
    if (!COMES_TRUE(PWR_D3CR, PWR_D3CR_VOSRDY)) return 0;
    if (BOARD_CLOCK_HZ <= SCALE_1_MHZ * 1000000 || REVISION < REVISION_V) return SCALE_1_MHZ;
    start_peripheral(&RCC_APB4ENR, RCC_APB4ENR_SYSCFGEN);
    SYSCFG_PWRCR |= SYSCFG_PWRCR_ODEN;
    (void)SYSCFG_PWRCR;
    return COMES_TRUE(PWR_D3CR, PWR_D3CR_VOSRDY) ? BOARD_CLOCK_HZ / 1000000 : 0;
}

/* Returns the CPU's rate, which stays that of the oscillator if the voltage or the PLL does not settle. */
static uint32_t start_clock(void) {
    const uint32_t mhz = raise_voltage();
    if (!mhz) return INTERNAL_HZ;
    /* The PLL takes 16 MHz, in its range of 8 to 16, up to twice the CPU's rate. Each divider is stored less one.
     * Output R clocks the trace unit, which a debugger may turn on. */
    RCC_PLLCKSELR = RCC_PLLCKSELR_DIVM1(4);
    RCC_PLLCFGR = RCC_PLLCFGR_PLL1RGE(3) | RCC_PLLCFGR_DIVP1EN | RCC_PLLCFGR_DIVR1EN;
    RCC_PLL1DIVR = RCC_PLL1DIVR_N1(mhz / 8 - 1) | RCC_PLL1DIVR_P1(1) | RCC_PLL1DIVR_Q1(7) | RCC_PLL1DIVR_R1(7);
    RCC_CR |= RCC_CR_PLL1ON;
    if (!COMES_TRUE(RCC_CR, RCC_CR_PLL1RDY)) return INTERNAL_HZ;
    /* AXI and AHB run at half the CPU's rate, and the four APBs at half of that. Wait states count in AXI cycles. */
    RCC_D1CFGR = RCC_D1CFGR_HPRE(8) | RCC_D1CFGR_D1PPRE(4);
    RCC_D2CFGR = RCC_D2CFGR_D2PPRE1(4) | RCC_D2CFGR_D2PPRE2(4);
    RCC_D3CFGR = RCC_D3CFGR_D3PPRE(4);
    FLASH_ACR = FLASH_ACR_LATENCY(mhz > SCALE_1_MHZ ? 4 : 2) | FLASH_ACR_WRHIGHFREQ(2);
    (void)FLASH_ACR;
    RCC_CFGR |= RCC_CFGR_SW(3);
    return COMES_TRUE(RCC_CFGR, RCC_CFGR_SWS(3)) ? mhz * 1000000 : INTERNAL_HZ;
}

/* `operation` is SCB_DCISW or SCB_DCCISW, which number the lines alike. */
static void for_each_cache_line(volatile uint32_t *operation) {
    barrier();
    for (uint32_t line = 0; line < CACHE_LINES; line++) *operation = SCB_DCISW_WAY(line % 4) | SCB_DCISW_SET(line / 4);
    barrier();
}

static int uart_read(void *context) {
    (void)context;
    return OF_USART(USART1_ISR) & USART1_ISR_RXNE ? (uint8_t)OF_USART(USART1_RDR) : -1;
}

static void uart_write(void *context, const uint8_t *bytes, size_t size) {
    (void)context;
    while (size--) {
        while (!(OF_USART(USART1_ISR) & USART1_ISR_TXE)) continue;
        OF_USART(USART1_TDR) = *bytes++;
    }
}

/* It takes its clock straight from the oscillator, so that its rate is the same on every revision. */
static void start_uart(void) {
    RCC_D2CCIP2R |= BOARD_UART == 1 ? RCC_D2CCIP2R_USART16SEL(3) : RCC_D2CCIP2R_USART28SEL(3);
    if (BOARD_UART == 1) start_peripheral(&RCC_APB2ENR, RCC_APB2ENR_USART1EN);
    else start_peripheral(&RCC_APB1LENR, BOARD_UART == 2 ? RCC_APB1LENR_USART2EN : RCC_APB1LENR_USART3EN);
    give_to_usart(BOARD_TX_PIN);
    give_to_usart(BOARD_RX_PIN);
    OF_USART(USART1_BRR) = (INTERNAL_HZ + BOARD_BAUD / 2) / BOARD_BAUD;
    OF_USART(USART1_CR3) = USART1_CR3_OVRDIS; /* An overrun then loses a byte, and leaves no flag to clear. */
    OF_USART(USART1_CR1) = USART1_CR1_UE | USART1_CR1_TE | USART1_CR1_RE | USART1_CR1_RXNEIE;
    wake_on_interrupt(IRQ);
}

static void unlock_flash(uintptr_t address, uint32_t operation) {
    if (OF_BANK(FLASH_CR1, address) & FLASH_CR1_LOCK) {
        OF_BANK(FLASH_KEYR1, address) = FLASH_KEY1;
        OF_BANK(FLASH_KEYR1, address) = FLASH_KEY2;
    }
    OF_BANK(FLASH_CCR1, address) = FLASH_ERRORS;
    OF_BANK(FLASH_CR1, address) = operation | BY_32_BITS;
    barrier();
}

/* Waits for the operation to end, and returns its errors. */
static uint32_t lock_flash(uintptr_t address) {
    barrier();
    while (OF_BANK(FLASH_SR1, address) & (FLASH_SR1_QW | FLASH_SR1_BSY)) continue;
    OF_BANK(FLASH_CR1, address) = FLASH_CR1_LOCK | BY_32_BITS;
    return OF_BANK(FLASH_SR1, address) & FLASH_ERRORS;
}

static uint32_t erase_sector(uintptr_t address) {
    unlock_flash(address, FLASH_CR1_SER | FLASH_CR1_SNB(address % BANK_BYTES / PAGE_BYTES));
    OF_BANK(FLASH_CR1, address) |= FLASH_CR1_START;
    const uint32_t errors = lock_flash(address);
    /* The cache has fewer lines than a sector. Those that hold RAM are written back first. */
    for_each_cache_line(&SCB_DCCISW);
    return errors ? 0 : PAGE_BYTES;
}

static uint32_t erase(void *context, unsigned slot, uint32_t offset) {
    return erase_sector((uintptr_t)((const rl2mcu_config *)context)->slots[slot] + offset);
}

/* The controller starts on a flash word once it has all of it. A slot may lie in both banks. */
static int program(void *context, unsigned slot, uint32_t offset, const uint32_t *words, uint32_t size) {
    const uintptr_t start = (uintptr_t)((const rl2mcu_config *)context)->slots[slot] + offset;
    uint32_t errors = 0;
    for (uintptr_t address = start; address < start + size && !errors; address += WORD_BYTES) {
        unlock_flash(address, FLASH_CR1_PG);
        for (unsigned i = 0; i < WORD_BYTES / 4; i++) (&REGISTER(address))[i] = *words++;
        errors = lock_flash(address);
        SCB_DCIMVAC = address;
    }
    barrier();
    return errors != 0;
}

/* A load may ignore its bus fault while FAULTMASK is set. The controller still notes what it met. */
static int is_readable(uintptr_t sector) {
    OF_BANK(FLASH_CCR1, sector) = ECC_ERRORS;
    SCB_CCR |= SCB_CCR_BFHFNMIGN;
    __asm__ volatile("cpsid f\n dsb\n isb" ::: "memory");
    for (uint32_t offset = 0; offset < PAGE_BYTES; offset += WORD_BYTES) (void)REGISTER(sector + offset);
    __asm__ volatile("dsb\n cpsie f\n isb" ::: "memory");
    SCB_CCR &= ~SCB_CCR_BFHFNMIGN;
    return !(OF_BANK(FLASH_SR1, sector) & FLASH_SR1_DBECCERR);
}

/* A power cut can leave a word at odds with its ECC, and each start would then fault on reading it. Such a sector
 * was being changed, so it holds no part of the policy to keep. The last sector comes first, because the CPU may
 * read a little past the end of one. If erasing does not help, the board does without slots. */
static void erase_torn_sectors(rl2mcu_config *config) {
    const uintptr_t first = (uintptr_t)config->slots[0];
#if RL2MCU_SIGNED
    const uintptr_t end = (uintptr_t)config->versions[1] + PAGE_BYTES;
#else
    const uintptr_t end = first + 2 * config->slot_size;
#endif
    for (uintptr_t sector = end; sector > first;) {
        sector -= PAGE_BYTES;
        if (!is_readable(sector) && !(erase_sector(sector) && is_readable(sector))) config->slot_size = 0;
    }
}

void port_start(rl2mcu_config *config) {
    bar_external_memory();
    config->ticks_per_second = start_clock();
    DBGMCU_CR |= DBGMCU_CR_DBG_SLEEPD1; /* Or a probe could not attach while the CPU sleeps. */
    start_uart();
    start_cycle_counter();

    config->context = config;
    config->read = uart_read;
    config->write = uart_write;
    config->chip_id = chip_id;
    config->ticks = read_cycle_counter;
    config->erase = erase;
    config->program = program;
    share_memory(config);

    /* The caches hold anything after a power-on. They stay off while the slots are tried, so that none reads ahead. */
    SCB_ICIALLU = 0;
    for_each_cache_line(&SCB_DCISW);
    erase_torn_sectors(config);
    SCB_CCR |= SCB_CCR_IC | SCB_CCR_DC;
    barrier();
}

void port_wait(void) {
    forget_interrupt(IRQ);
    if (!(OF_USART(USART1_ISR) & USART1_ISR_RXNE)) sleep_until_interrupt();
}
