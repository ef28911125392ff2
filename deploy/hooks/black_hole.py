#!/usr/bin/python3
"""A command hook for Lacuna: has GoBGP announce a black-hole route while one address is flooded.

Lacuna gives it the incident's JSON on standard input, and LACUNA_STATUS as firing or resolved.
An incident on a subnet, or on no address, is passed over, since its black hole would cut off bystanders.
"""

import argparse
import ipaddress
import json
import os
import subprocess
import sys

# RFC 7999's BLACKHOLE community, and addresses that routers commonly send to their discard interface.
COMMUNITY = "65535:666"
NEXT_HOPS = {4: "192.0.2.1", 6: "100::1"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gobgp", default="gobgp", help="GoBGP's client program")
    parser.add_argument("--host", default="127.0.0.1", help="where gobgpd's API listens")
    parser.add_argument("--port", default="50051")
    parser.add_argument("--community", default=COMMUNITY)
    parser.add_argument("--next-hop", default=NEXT_HOPS[4], help="of IPv4 routes")
    parser.add_argument("--next-hop6", default=NEXT_HOPS[6], help="of IPv6 routes")
    options = parser.parse_args()

    incident = json.load(sys.stdin)
    if "address" not in incident:
        return 0
    route = ipaddress.ip_network(incident["address"])
    if route.num_addresses > 1:
        return 0
    action = "add" if os.environ["LACUNA_STATUS"] == "firing" else "del"
    next_hop = options.next_hop if route.version == 4 else options.next_hop6
    client = [options.gobgp, "--host", options.host, "--port", options.port]
    change = ["global", "rib", "-a", f"ipv{route.version}", action, str(route)]
    attributes = ["nexthop", next_hop, "community", options.community]
    return subprocess.run([*client, *change, *attributes], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
