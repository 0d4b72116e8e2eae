-- Keeps writers out until the transaction ends.
LOCK TABLE :relation IN SHARE MODE
