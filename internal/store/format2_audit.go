package store

var format2Audit = []step{
	createTable(passes),
	createTable(unwritten),
	createTable(replays),
	createTable(filteredCounts),
	createTable(verifications),
	addColumn(activity, "repair", ""),
	// Format 1 did not record where a job began. With one row in each message, that is as far back as it has consumed.
	execute("DELETE FROM spillway_passes", `INSERT INTO spillway_passes
		SELECT p.job, topic, partition_id, 1, j.generation, topic_id, '',
		  CASE WHEN next_offset > consumed THEN next_offset - consumed ELSE 0 END, -1, 0
		FROM spillway_positions p JOIN spillway_jobs j ON j.job = p.job WHERE consumed > 0`),
	// Nor did it keep a repair in a form that could be made again. Its note shows whether there was one.
	execute("DELETE FROM spillway_replays", `INSERT INTO spillway_replays
		SELECT l.job, l.topic, l.partition_id,
		  ROW_NUMBER() OVER (PARTITION BY l.job, l.topic, l.partition_id ORDER BY l.settled_at, l.error_id),
		  l.error_id, l.source_offset, l.source_index, l.source_rows, l.action_id,
		  CASE WHEN a.note IN ('', 'forced') THEN 0 ELSE 1 END, CASE WHEN a.note LIKE '%forced' THEN 1 ELSE 0 END, p.next_offset
		FROM spillway_letters l LEFT JOIN spillway_activity a ON a.job = l.job AND a.action_id = l.action_id
		JOIN spillway_positions p ON p.job = l.job AND p.topic = l.topic AND p.partition_id = l.partition_id
		WHERE l.status = 'replayed' AND l.source_rows > 0`),
	execute("DELETE FROM spillway_filtered", `INSERT INTO spillway_filtered
		SELECT job, topic, partition_id, 'an earlier version of Spillway did not record why', filtered
		FROM spillway_positions WHERE filtered > 0`),
}
