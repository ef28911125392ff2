"""Writes flows as IPFIX messages (RFC 7011), and messages as a packet capture."""

import struct
from ipaddress import IPv4Address
from typing import NamedTuple

FLOW_TEMPLATE, SAMPLING_TEMPLATE = 256, 257
# The number and length of the information element for each member of Flow.
FLOW_FIELDS = [(8, 4), (12, 4), (4, 1), (7, 2), (11, 2), (6, 1), (1, 8), (2, 8), (150, 4), (151, 4)]
OBSERVATION_DOMAIN_FIELD, SAMPLING_INTERVAL_FIELD = (149, 4), (34, 4)
DOMAIN = 1
TCP, UDP = 6, 17
SYN, ACK = 2, 16


class Flow(NamedTuple):
    source: str
    destination: str
    protocol: int
    source_port: int
    destination_port: int
    tcp_flags: int
    bytes: int
    packets: int
    start: int  # Unix seconds
    end: int


def _set(set_id, body):
    return struct.pack("!HH", set_id, 4 + len(body)) + body


def _fields(*fields):
    return b"".join(struct.pack("!HH", *field) for field in fields)


def templates(sampling_rate):
    """Both templates, and one record that announces the sampling rate."""
    scoped = _fields(OBSERVATION_DOMAIN_FIELD, SAMPLING_INTERVAL_FIELD)
    return (
        _set(2, struct.pack("!HH", FLOW_TEMPLATE, len(FLOW_FIELDS)) + _fields(*FLOW_FIELDS))
        + _set(3, struct.pack("!HHH", SAMPLING_TEMPLATE, 2, 1) + scoped)
        + _set(SAMPLING_TEMPLATE, struct.pack("!II", DOMAIN, sampling_rate))
    )


def records(flows):
    def record(flow):
        addresses = IPv4Address(flow.source).packed + IPv4Address(flow.destination).packed
        return addresses + struct.pack("!BHHBQQII", *flow[2:])

    return _set(FLOW_TEMPLATE, b"".join(map(record, flows)))


def message(time, records_before, sets):
    return struct.pack("!HHIII", 10, 16 + len(sets), time, records_before, DOMAIN) + sets


def capture(datagrams):
    """A pcap file of raw IP packets, from (Unix seconds, exporter's address, message)."""
    parts = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)]
    for time, exporter, payload in datagrams:
        size = 28 + len(payload)
        parts.append(struct.pack("<IIII", time, 0, size, size))
        parts.append(struct.pack("!BBHHHBBH", 0x45, 0, size, 0, 0, 64, UDP, 0))
        parts.append(IPv4Address(exporter).packed + IPv4Address("192.0.2.100").packed)
        parts.append(struct.pack("!HHHH", 50000, 4739, size - 20, 0) + payload)
    return b"".join(parts)
