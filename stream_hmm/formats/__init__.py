"""Files and messages become events, and every record is accounted for."""
