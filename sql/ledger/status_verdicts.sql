SELECT verdict, count(*) AS runs FROM runs WHERE dataset = :'dataset' GROUP BY verdict
