"""What the service that version 0.2 installed runs, until `headroom install` has replaced its definition."""

from msgspec.structs import replace

from headroom_mitm.launch import background, record
from headroom_mitm.standby import keeper

if __name__ == "__main__":
    found = record.load()
    if found and not found.commands:
        replace(found, commands=background.worker_commands()).save()
    keeper.main(record.folder())
