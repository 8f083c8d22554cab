package store

// These stand in a superseded letter's action_id, where no action of a person has superseded it.
const (
	// SupersededByKeyAlone is format 1's doing, which looked at neither columns nor versions.
	SupersededByKeyAlone = "format-1"
	// SupersededByRereading is a letter whose row was read again after a reset.
	SupersededByRereading = "read-again"
)

var format2Letters = []step{
	createTable(ReplayedKeys),
	// Format 1 stored neither a letter's columns nor its version.
	addColumn(Keys, "own_columns", "'*'"),
	addColumn(Keys, "overwritten", "''"),
	addColumn(Keys, "version", "'?'"),
	addColumn(Keys, "outdated", "0"),
	// No later row covers a field that has no column.
	execute("UPDATE spillway_keys SET own_columns = '?' WHERE error_id IN (SELECT error_id FROM spillway_letters WHERE code = 'UNKNOWN_FIELD')"),
	// What it took for overwritten (1) is now unsure (4), so that a replay looks at the topic.
	execute("UPDATE spillway_keys SET state = 4 WHERE state = 1"),
	execute("UPDATE spillway_letters SET action_id = '" + SupersededByKeyAlone + "' WHERE status = 'superseded'" +
		" AND action_id <> '" + SupersededByRereading + "'"),
	// A row that failed before the sink (stage 2), or with no table or key, was superseded by its message's key,
	// which may be that of other rows too. A row with an unknown field holds a value that no later row has stored.
	execute(`UPDATE spillway_letters SET status = 'pending', action_id = '', settled_at = 0
WHERE status = 'superseded' AND action_id = '` + SupersededByKeyAlone + `'
  AND (stage < 2 OR code IN ('NO_ROUTE', 'MISSING_KEY', 'UNKNOWN_FIELD'))`),
	// Of the letters that one row got before and after a reset, only the newest stays open.
	execute(`UPDATE spillway_letters
SET status = 'superseded', action_id = '` + SupersededByRereading + `', retry_at = 0, settled_at = occurred_at
WHERE status IN ('pending', 'ignored', 'superseded') AND error_id IN (SELECT error_id FROM (
  SELECT error_id, ROW_NUMBER() OVER (
    PARTITION BY job, topic, partition_id, source_offset, source_index, source_timestamp ORDER BY error_id DESC) AS age
  FROM spillway_letters
  WHERE job IN (SELECT job FROM spillway_jobs WHERE generation > 1) AND source_rows > 0 AND status <> 'rolled_back'
) numbered WHERE age > 1)`),
	execute("DELETE FROM spillway_keys WHERE error_id IN (SELECT error_id FROM spillway_letters WHERE action_id = '" +
		SupersededByRereading + "')"),
	// A search's text came last in the selection that format 1 logged, and may be a person's data.
	execute("UPDATE spillway_activity SET selection = 'a search' WHERE selection LIKE '%search \"%'"),
}
