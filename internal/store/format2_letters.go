package store

import "github.com/spillway/spillway/dlq"

var format2Letters = []step{
	createTable(replayedKeysTable),
	createTable(erasures),
	createTable(noted),
	addColumn(lettersTable, "target_table", "''"),
	// Format 1 stored neither a letter's columns nor its version.
	addColumn(keysTable, "own_columns", "'*'"),
	addColumn(keysTable, "overwritten", "''"),
	addColumn(keysTable, "version", "'?'"),
	addColumn(keysTable, "outdated", "0"),
	addColumn(keysTable, "marked_at", "0"),
	addColumn(keysTable, "marked_by", "0"),
	// No later row covers a field that has no column.
	execute(
		"UPDATE spillway_keys SET own_columns = '?' WHERE error_id IN (SELECT error_id FROM spillway_letters WHERE code = " +
			"'UNKNOWN_FIELD')",
	),
	// What it took for overwritten (1) is now unsure (4), so that a replay looks at the topic.
	execute("UPDATE spillway_keys SET state = 4 WHERE state = 1"),
	execute("UPDATE spillway_letters SET action_id = '" + dlq.SupersededByKeyAlone + "' WHERE status = 'superseded'" +
		" AND action_id <> '" + dlq.SupersededByRereading + "'"),
	// A row that failed before the sink (stage 2), or with no table or key, was superseded by its message's key,
	// which may be that of other rows too. A row with an unknown field holds a value that no later row has stored.
	execute(`UPDATE spillway_letters SET status = 'pending', action_id = '', settled_at = 0
WHERE status = 'superseded' AND action_id = '` + dlq.SupersededByKeyAlone + `'
  AND (stage < 2 OR code IN ('NO_ROUTE', 'MISSING_KEY', 'UNKNOWN_FIELD'))`),
	// Of the letters that one row got before and after a reset, only the newest stays open.
	execute(`UPDATE spillway_letters
SET status = 'superseded', action_id = '` + dlq.SupersededByRereading + `', retry_at = 0, settled_at = occurred_at
WHERE status IN ('pending', 'ignored', 'superseded') AND error_id IN (SELECT error_id FROM (
  SELECT error_id, ROW_NUMBER() OVER (
    PARTITION BY job, topic, partition_id, source_offset, source_index, source_timestamp ORDER BY error_id DESC) AS age
  FROM spillway_letters
  WHERE job IN (SELECT job FROM spillway_jobs WHERE generation > 1) AND source_rows > 0 AND status <> 'rolled_back'
) numbered WHERE age > 1)`),
	execute("DELETE FROM spillway_keys WHERE error_id IN (SELECT error_id FROM spillway_letters WHERE action_id = '" +
		dlq.SupersededByRereading + "')"),
	// A search's text came last in the selection that format 1 logged, and may be a person's data.
	execute("UPDATE spillway_activity SET selection = 'a search' WHERE selection LIKE '%search \"%'"),
}

// format2Search leaves the stored letters' trigrams null, so a search reads them as format 1 did.
func format2Search() (steps []step) {
	for _, name := range trigramColumns {
		steps = append(steps, addColumn(lettersTable, name, ""))
	}
	return append(steps, rebuildIndex(lettersTable, lettersByCause))
}
