SELECT id, state, complaint, trace_state FROM _explorer_states WHERE id IN (SELECT unnest($ids::VARCHAR[]))
