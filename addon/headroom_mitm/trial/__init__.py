"""The report of a trial: sessions that went through Headroom, beside those that were held out."""
