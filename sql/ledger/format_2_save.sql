UPDATE runs
SET report = :'report', fingerprint = :'fingerprint', batch_date = :'batch_date', outline = :'outline',
    released = :'released', held_under = :'held_under'
WHERE id = :'id'
