/* WASM has one thread, so its locks have nothing to do. */
#include "platform/system.h"

void mct_lock_start(struct mct_lock *lock)
{
    (void)lock;
}

void mct_lock_end(struct mct_lock *lock)
{
    (void)lock;
}

void mct_lock(struct mct_lock *lock)
{
    (void)lock;
}

void mct_unlock(struct mct_lock *lock)
{
    (void)lock;
}

void mct_lock_signal(struct mct_lock *lock)
{
    (void)lock;
}
