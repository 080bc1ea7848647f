/* tests/support/registrant.h - a client's joins, services and subscriptions, as hosts make them. */
#ifndef FM_TESTS_SUPPORT_REGISTRANT_H
#define FM_TESTS_SUPPORT_REGISTRANT_H

#include "tests/support/sa_client.h"

#define MEMBER UMAD_SA_ATTR_MCMEMBER_REC
#define SERVICE UMAD_SA_ATTR_SERVICE_REC
#define ALIASES UMAD_SA_ATTR_GUID_INFO_REC
#define IPV4 UINT64_C(0xff12401bffff0000)
#define IPV6 UINT64_C(0xff12601bffff0000)
#define RED UINT64_C(0xff12401b80010000)
#define BLUE UINT64_C(0xff12401b80020000)
#define BROADCAST UINT64_C(0xffffffff)
#define SOLICITED UINT64_C(0x1ff000000)

enum {
    AS_BROADCAST_JOIN = 0x10083,
    AS_IPOIB_JOIN = 0x173f7,
    AS_LEAVE = 0x10003,
    FULL = 1,
    LISTENER = 2,
    SENDER = 4,
    FULL_SENDER = 8,
    WHOLE_SERVICE = 0x77,
    ANY = 0xffff,
};

/* "b" and "c" are red, and "d" is blue. */
#define TENANTS                                                                                \
    "<Groups><Group><Name>reds</Name><Description>[bc]</Description></Group>"                  \
    "<Group><Name>blues</Name><Description>d</Description></Group></Groups><Partitions>"       \
    "<Partition><Name>red</Name><PKey>1</PKey><Full>reds</Full><Mtu>4096</Mtu></Partition>"    \
    "<Partition><Name>blue</Name><PKey>2</PKey><Full>blues</Full><Rate>400</Rate></Partition>" \
    "</Partitions>"

/* From what is to stand inside <Config>. */
struct config config_of(const char *xml);
/* Two switches with four hosts, and the master on "a". */
struct rig *bring_up(const char *xml);
/* The same, and only "a" may manage. */
struct rig *bring_up_omni_path(const char *xml);

/* 'high' and 'low' are the halves of an MGID. Those that send a request return its status. */
void name_group(struct sa_client *client, uint64_t high, uint64_t low, unsigned join_state);
uint16_t join(struct sa_client *client, uint64_t high, uint64_t low, unsigned join_state);
uint16_t leave(struct sa_client *client, uint64_t high, uint64_t low, unsigned join_state);
uint16_t offer(struct sa_client *client, const char *name, uint64_t id, uint8_t key,
               uint32_t lease);
uint16_t subscribe(struct sa_client *client, uint16_t trap, bool wanted);

#endif
