"""Which of a kernel's loops matter most. Nothing is known of trip counts, so this is only an order for showing them."""

from loomlog.reports.data import Loop, Machine

_TRIPS = 8  # few, so that the short loop around one divergent access does not outweigh the loop that it is in


def hottest_first(machine: Machine) -> list[Loop]:
    """Those with matrix instructions, and then the longer and the deeper."""
    return sorted(
        machine.get("loops", ()),
        key=lambda loop: (not loop["matrix_instructions"], -loop["instructions"] * _TRIPS ** min(loop["depth"], 64)),
    )
