/* cs/random.h - seeded random numbers (SplitMix64), so that a run replays. Not for keys. */
#ifndef FM_CS_RANDOM_H
#define FM_CS_RANDOM_H

#include <stdint.h>

/* Any value is a good seed. */
struct cs_random {
    uint64_t state;
};

/* Spreads every input bit over the result; also serves as a hash. */
static inline uint64_t cs_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

static inline uint64_t cs_random_next(struct cs_random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    return cs_mix(random->state);
}

/* A number in [0, bound), or 0 if 'bound' is 0. */
static inline uint64_t cs_random_below(struct cs_random *random, uint64_t bound)
{
    return bound ? cs_random_next(random) % bound : 0;
}

#endif
