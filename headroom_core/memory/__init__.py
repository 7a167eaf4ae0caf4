"""Notes that agents share within a project. Off unless `headroom_memory` is set."""
