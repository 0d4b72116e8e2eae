SELECT id, report, held_under FROM runs WHERE held_under LIKE '%null%' OR (held_under = '{}' AND decision_id IS NOT NULL)
