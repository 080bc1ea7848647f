/* sa/registry/journal_private.h - the layouts that writing (journal.c) and restoring (restore.c)
 * share. */
#ifndef FM_SA_REGISTRY_JOURNAL_PRIVATE_H
#define FM_SA_REGISTRY_JOURNAL_PRIVATE_H

#include "sa/registry/journal.h"

enum {
    MEMBER_KEY_SIZE = 24,
    MEMBER_SIZE = 10,
    SERVICE_KEY_SIZE = 26,
    SERVICE_SIZE = SA_SERVICE_SIZE + 8,
    PORT_KEY_SIZE = 10, /* of subscriptions and aliases */
    SUBSCRIPTION_SIZE = 70,
    SUBSCRIPTION_GID_AT = 54,
    ALIAS_SIZE = 8,
};

enum journal_field {
    MEMBER_KEY_GUID = IB_BYTES(SA_GID_SIZE, 8),
    MEMBER_REGISTRAR = IB_BYTES(0, 8),
    MEMBER_JOIN_STATE = IB_BITS(8, 4, 4),
    MEMBER_PROXY = IB_BITS(9, 7, 1),

    SERVICE_KEY_PKEY = IB_BYTES(SA_SERVICE_IDENTITY_SIZE, 2),
    SERVICE_REGISTRAR = IB_BYTES(SA_SERVICE_SIZE, 8),

    PORT_KEY_GUID = IB_BYTES(0, 8),
    PORT_KEY_NUMBER = IB_BYTES(8, 2),

    /* After the InformInfo. */
    SUBSCRIPTION_QP = IB_BYTES(40, 3),
    SUBSCRIPTION_SL = IB_BITS(43, 4, 4),
    SUBSCRIPTION_PKEY = IB_BYTES(44, 2),
    SUBSCRIPTION_HAS_GRH = IB_BITS(46, 6, 1),
    SUBSCRIPTION_TRUSTED = IB_BITS(46, 7, 1),
    SUBSCRIPTION_HOP_LIMIT = IB_BYTES(47, 1),
    SUBSCRIPTION_TRAFFIC_CLASS = IB_BYTES(48, 1),
    SUBSCRIPTION_FLOW_LABEL = IB_BITS(51, 4, 20),

    ALIAS_GUID = IB_BYTES(0, 8),
};

_Static_assert(SA_INFORM_SIZE == 40 && SA_MEMBER_SIZE == 56 && SA_SERVICE_SIZE == 176,
               "stored records keep their layouts");

#endif
