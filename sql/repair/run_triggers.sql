-- Deferred triggers may change the rows too, so they run before the outcome is read.
SET CONSTRAINTS ALL IMMEDIATE
