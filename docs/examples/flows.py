"""Prints the flow log of the worked example in concepts.md: two days of made-up traffic, as nfdump writes it.

Five sites all send to one another. On the second day, the traffic to fra triples from 14:00 to 14:40, and the
router at ams exports nothing from 18:00 to 18:30.
"""

import itertools
import math
import random
from datetime import datetime, timedelta

SITES = {"ams": 1, "fra": 2, "lon": 3, "par": 4, "zrh": 5}  # site N has 10.N.0.0/16 and the router 192.0.2.N
START = datetime(2025, 3, 3)
STEP = timedelta(minutes=1)
ATTACK = datetime(2025, 3, 4, 14, 0), datetime(2025, 3, 4, 14, 40)
SILENCE = datetime(2025, 3, 4, 18, 0), datetime(2025, 3, 4, 18, 30)
PACKET_BYTES = 1000


def print_flow(time: datetime, origin: int, destination: int, service: str, megabits_a_second: float) -> None:
    packets = round(megabits_a_second * 1e6 / 8 * STEP.total_seconds() / PACKET_BYTES)
    addresses = f"10.{origin}.0.7", f"10.{destination}.0.9"
    print(time, time + STEP, *addresses, service, packets, packets * PACKET_BYTES, f"192.0.2.{origin}", sep=",")


def main() -> None:
    noise = random.Random(1)
    print("ts,te,sa,da,sp,dp,pr,ipkt,ibyt,ra")
    for step in range(timedelta(days=2) // STEP):
        time = START + step * STEP
        daily_cycle = 1 - 0.4 * math.cos(2 * math.pi * (step * STEP / timedelta(days=1)))
        for origin, destination in itertools.permutations(SITES.values(), 2):
            if origin == SITES["ams"] and SILENCE[0] <= time < SILENCE[1]:
                continue
            rate = 10 * (origin + destination) * daily_cycle
            print_flow(time, origin, destination, "50000,443,TCP", rate * (0.9 + 0.2 * noise.random()))
            if destination == SITES["fra"] and ATTACK[0] <= time < ATTACK[1]:
                print_flow(time, origin, destination, "123,40000,UDP", 2 * rate)


if __name__ == "__main__":
    main()
