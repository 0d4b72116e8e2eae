-- A load takes less than a day.
count(:column) < count(*) OR extract(epoch FROM max(:column)) > extract(epoch FROM min(:column)) + 86400
