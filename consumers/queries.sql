-- Example queries on an archive:  sqlite3 -box alerts.db < consumers/queries.sql

-- The latest flags, each with its first post.
SELECT time, key AS thread_id, body ->> 'p_rumour' AS p_rumour, body ->> '$.posts[0].text' AS text
FROM outputs
WHERE type = 'rumour.flag'
ORDER BY time DESC
LIMIT 20;

-- Flags raised and cleared, by day.
SELECT date(time) AS day, sum(type = 'rumour.flag') AS raised, sum(type = 'rumour.cleared') AS cleared
FROM outputs
WHERE type IN ('rumour.flag', 'rumour.cleared')
GROUP BY day
ORDER BY day;

-- Each thread's latest verdict.
SELECT key AS thread_id, body ->> 'veracity' AS veracity, max(time) AS since
FROM outputs
WHERE type = 'rumour.veracity'
GROUP BY key;

-- Searchers' phases: the events in each, and the mean of the expected wait for a relevant result.
SELECT body ->> 'phase' AS phase, count(*) AS events, round(avg(body ->> 'eta_s'), 1) AS eta_s
FROM outputs
WHERE type = 'search.estimate'
GROUP BY phase
ORDER BY events DESC;
