SELECT name, setting FROM pg_settings WHERE context = 'user'
