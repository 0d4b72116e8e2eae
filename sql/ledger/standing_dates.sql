SELECT batch_date FROM runs WHERE dataset = :'dataset' AND batch_date <> ''
GROUP BY batch_date ORDER BY batch_date DESC LIMIT :'limit'
