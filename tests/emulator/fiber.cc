/* A stack for each GPU thread. On x86-64 a switch is a few instructions; swapcontext() also makes a system call. */
#include "internal.hpp"
#include "sanitizers.hpp"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

namespace emulator
{

constexpr size_t STACK_BYTES = 128 << 10;

#ifdef __x86_64__

using Context = void *; /* the stack pointer; the registers that a call preserves lie on the stack */

extern "C" void emulator_switch(Context *from, Context *to);
asm(R"(
    .pushsection .text
    .type emulator_switch, @function
emulator_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov (%rsi), %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

static void prepare(Context *context, char *stack, size_t bytes, void (*entry)())
{
    /* From the top: a null return address, as if `entry` had been called; `entry`; six registers. */
    void **top = reinterpret_cast<void **>(stack + bytes);
    top[-2] = reinterpret_cast<void *>(entry);
    *context = top - 8;
}

#else

using Context = ucontext_t;

static void emulator_switch(Context *from, Context *to)
{
    swapcontext(from, to);
}

static void prepare(Context *context, char *stack, size_t bytes, void (*entry)())
{
    getcontext(context);
    context->uc_stack.ss_sp = stack;
    context->uc_stack.ss_size = bytes;
    makecontext(context, entry, 0);
}

#endif

struct Fiber {
    Context context;
    void *for_tsan; /* which takes each fiber for a thread */
};

Fiber *fiber_of_host()
{
    static Fiber host;
    host.for_tsan = TELL(tsan_current_fiber);
    return &host;
}

Fiber *fiber_create(void (*entry)())
{
    void *stack = mmap(nullptr, STACK_BYTES + STACK_HEADROOM_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    require(stack != MAP_FAILED && mprotect(stack, (size_t)getpagesize(), PROT_NONE) == 0);
    /* Stacks that all ended on a page boundary would fight over a few sets of the cache. */
    static size_t created;
    size_t stagger = created++ * 5 % 64 * 64;
    auto *fiber = new Fiber;
    prepare(&fiber->context, static_cast<char *>(stack), STACK_BYTES - stagger, entry);
    fiber->for_tsan = TELL(tsan_create_fiber, 0);
    return fiber;
}

void fiber_switch(Fiber *from, Fiber *to)
{
    TELL(tsan_switch_to_fiber, to->for_tsan, TSAN_NO_SYNC);
    emulator_switch(&from->context, &to->context);
}

} // namespace emulator
