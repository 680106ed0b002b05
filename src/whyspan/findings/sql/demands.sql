-- What the policy asks that no trace leads to.
SELECT has_own_rules, (SELECT coalesce(list(session_id), []) FROM _expected_sessions) FROM _settings
