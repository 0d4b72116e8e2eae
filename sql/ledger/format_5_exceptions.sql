SELECT id, check_name, row_key, offender FROM exceptions
