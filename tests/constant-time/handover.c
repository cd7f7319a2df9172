/* Two replicas hand over their cookie keys. The identity and every seed are secret. */
#include "server/handover.h"

#include "harness.h"

enum { MINUTE = 1000 };

void check_handover(const struct mctiny_identity *identity)
{
    static struct mct_handover holder;
    static struct mct_handover newcomer;
    static struct mct_schedule held;
    static struct mct_schedule adopted;
    struct key_request request;
    struct key_grant grant;
    struct key_lease lease;
    const struct span prefix = {"mctiny:", sizeof "mctiny:" - 1};
    const struct span grant_bytes = {&grant, sizeof grant};
    const struct span lease_bytes = {&lease, sizeof lease};

    mct_start_handover(&holder, identity, 1, prefix);
    mct_start_handover(&newcomer, identity, 1, prefix);
    mct_propose_keys(&held, MINUTE - 3, secret_seed());
    CHECK(mct_catch_up(&held, MINUTE));
    mct_propose_keys(&held, MINUTE, secret_seed());
    mct_name_keys(&lease, &held);

    const struct span asked = {&request,
                               mct_request_keys(&request, &newcomer, MINUTE, secret_seed())};
    request.tags[0][0] ^= 1;
    CHECK(!mct_grant_keys(&grant, &holder, &held, asked, MINUTE, secret_seed()));
    request.tags[0][0] ^= 1;
    CHECK(mct_grant_keys(&grant, &holder, &held, asked, MINUTE, secret_seed()));

    grant.ciphertext[0] ^= 1;
    CHECK(!mct_adopt_keys(&adopted, &newcomer, grant_bytes, lease_bytes));
    grant.ciphertext[0] ^= 1;
    CHECK(mct_adopt_keys(&adopted, &newcomer, grant_bytes, lease_bytes));
    leak("a replica's membership", newcomer.memberships[0]);
    leak("a cookie key that was handed over", mct_schedule_key(&adopted, MINUTE));
}
