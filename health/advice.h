/* health/advice.h - completes a finding's advice with the orders that would be obeyed. Pure. */
#ifndef FM_HEALTH_ADVICE_H
#define FM_HEALTH_ADVICE_H

#include "fabric/finding.h"

/* For the caller to free. 'fabric' may be NULL. */
char *health_advise(const struct fabric *fabric, const struct fabric_finding *finding,
                    bool is_master);

#endif
