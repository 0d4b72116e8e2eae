-- Of the columns whose default gives each row a number or the time, those with values that it cannot
-- have given. A loader has filled them.
SELECT array_remove(ARRAY[:tests], NULL) AS names
FROM (SELECT :columns FROM :relation WHERE :filter LIMIT 1000) AS some_rows
