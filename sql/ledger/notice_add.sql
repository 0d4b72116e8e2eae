INSERT INTO notices (id, receiver, dataset, subject, message, claimed_at)
VALUES ((SELECT coalesce(max(id), 0) + 1 FROM notices), :'receiver', :'dataset', :'subject', :'message', 0)
ON CONFLICT (receiver, dataset, subject) DO NOTHING
