openapi: 3.1.0
info:
  title: Spillway
  version: "1"
  description: |
    Jobs and their dead letters. A console with tokens needs one in every request. An operation marked
    `x-role: operator` refuses a read-only token. Unknown fields in a body are refused, and so are unknown
    parameters wherever a filter or a cursor is taken. Answers may gain fields.
servers:
  - url: /api/v1
security:
  - token: []
  - {}
paths:
  /openapi.yaml:
    get:
      operationId: getDescription
      summary: This document
      responses:
        "200": { description: The document, content: { application/yaml: {} } }
        default: { $ref: "#/components/responses/Error" }
  /jobs:
    get:
      operationId: listJobs
      summary: Each job's status, or why it is not known
      responses:
        "200": { description: The jobs, content: { application/json: { schema: { $ref: "#/components/schemas/Jobs" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: getStatus
      summary: A job's state, lag, ledger and budgets
      responses:
        "200": { description: The status, content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/tables:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: listTables
      summary: Each table that the job writes, with those first that differ from their topics or have letters
      responses:
        "200": { description: The tables, content: { application/json: { schema: { $ref: "#/components/schemas/Targets" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/pause:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: pause
      summary: Keep every member from writing until the job is resumed
      x-role: operator
      responses:
        "200": { $ref: "#/components/responses/Outcome" }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/resume:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: resume
      summary: Clear a pause or a halt
      x-role: operator
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/ResumeRequest" } } } }
      responses:
        "200": { $ref: "#/components/responses/Outcome" }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/verify:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: verify
      summary: Compare the job's tables with its topics, and repair them if asked
      description: It answers when it has ended, with 200 also if rows differ. A client that leaves cancels it.
      x-role: operator
      requestBody: { content: { application/json: { schema: { $ref: "#/components/schemas/VerifyRequest" } } } }
      responses:
        "200": { description: The result, content: { application/json: { schema: { $ref: "#/components/schemas/VerifyResult" } } } }
        "409": { description: This console is verifying the job already, content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/trace:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: trace
      summary: Tell what became of some source rows
      description: It changes nothing, and is a POST so that a person's data is in no URL. A client that leaves cancels it.
      x-role: operator
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/TraceRequest" } } } }
      responses:
        "200": { description: The story, content: { application/json: { schema: { $ref: "#/components/schemas/Story" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/letters:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: listLetters
      summary: A page of letters, the latest failure first
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/filter"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": { description: The page, content: { application/json: { schema: { $ref: "#/components/schemas/LetterPage" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/letters/{id}:
    parameters: [{ $ref: "#/components/parameters/name" }, { $ref: "#/components/parameters/pathId" }]
    get:
      operationId: getLetter
      summary: One letter, with its whole payload and every attempt
      responses:
        "200": { description: The letter, content: { application/json: { schema: { $ref: "#/components/schemas/LetterDetail" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/selection:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: getSelection
      summary: How many letters a filter takes now
      parameters: [{ $ref: "#/components/parameters/id" }, { $ref: "#/components/parameters/filter" }]
      responses:
        "200": { description: The count, content: { application/json: { schema: { $ref: "#/components/schemas/Selection" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/stats:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: getStats
      summary: Totals by status, table and cause
      parameters: [{ $ref: "#/components/parameters/id" }, { $ref: "#/components/parameters/filter" }]
      responses:
        "200": { description: The totals, content: { application/json: { schema: { $ref: "#/components/schemas/Stats" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/timeline:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: getTimeline
      summary: Letters of every status, counted by when they first failed
      parameters:
        - { name: range, in: query, schema: { enum: [1h, 24h, 7d, 30d], default: 24h } }
      responses:
        "200": { description: The counts, content: { application/json: { schema: { $ref: "#/components/schemas/Timeline" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/revision:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: getRevision
      summary: A cheap value that changes when letters arrive or someone acts on them
      responses:
        "200": { description: The revision, content: { application/json: { schema: { $ref: "#/components/schemas/Revision" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/activity:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: listActivity
      summary: A page of the activity log, newest first
      parameters: [{ $ref: "#/components/parameters/cursor" }, { $ref: "#/components/parameters/limit" }]
      responses:
        "200": { description: The page, content: { application/json: { schema: { $ref: "#/components/schemas/ActivityPage" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/notifications:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: listNotifications
      summary: A page of notifications, newest first
      parameters: [{ $ref: "#/components/parameters/cursor" }, { $ref: "#/components/parameters/limit" }]
      responses:
        "200": { description: The page, content: { application/json: { schema: { $ref: "#/components/schemas/NotificationPage" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/fields:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: getFields
      summary: The fields that a repair is likely to set, from a sample of a selection
      description: It changes nothing, and is a POST because a list of ids may be too long for a URL.
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/PurgeRequest" } } } }
      responses:
        "200": { description: The fields, content: { application/json: { schema: { $ref: "#/components/schemas/Fields" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/export:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: export
      summary: Stream a selection. A failure midway breaks the connection
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/ExportRequest" } } } }
      responses:
        "200": { description: "CSV, or a Letter on each line", content: { text/csv: {}, application/x-ndjson: {} } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/replay:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: replay
      summary: Send letters through the job as it is today, each at most once
      x-role: operator
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/ReplayRequest" } } } }
      responses:
        "202": { $ref: "#/components/responses/Started" }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/ignore:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: ignore
      summary: Take pending letters out of the queue, and keep them
      x-role: operator
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/IgnoreRequest" } } } }
      responses:
        "202": { $ref: "#/components/responses/Started" }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/purge:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: purge
      summary: Delete letters that are no longer pending. A filter with no status takes them all
      x-role: operator
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/PurgeRequest" } } } }
      responses:
        "202": { $ref: "#/components/responses/Started" }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/erase:
    parameters: [{ $ref: "#/components/parameters/name" }]
    post:
      operationId: erase
      summary: Remove letters' data from every place that Spillway put it. A filter with no status takes them all, and purged ones too
      x-role: operator
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/PurgeRequest" } } } }
      responses:
        "202": { $ref: "#/components/responses/Started" }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/tasks:
    parameters: [{ $ref: "#/components/parameters/name" }]
    get:
      operationId: listTasks
      summary: The running and recent actions of this process, newest first
      responses:
        "200": { description: The tasks, content: { application/json: { schema: { $ref: "#/components/schemas/Tasks" } } } }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/tasks/{id}:
    parameters: [{ $ref: "#/components/parameters/name" }, { $ref: "#/components/parameters/pathId" }]
    get:
      operationId: getTask
      summary: A task's progress or result
      parameters:
        - { name: wait, in: query, description: "How long to wait for its end, up to 60s", schema: { type: string, examples: [30s] } }
      responses:
        "200": { $ref: "#/components/responses/Task" }
        default: { $ref: "#/components/responses/Error" }
  /jobs/{name}/tasks/{id}/cancel:
    parameters: [{ $ref: "#/components/parameters/name" }, { $ref: "#/components/parameters/pathId" }]
    post:
      operationId: cancelTask
      summary: Stop a task between two transactions. A read-only token can stop only its own
      responses:
        "200": { $ref: "#/components/responses/Task" }
        default: { $ref: "#/components/responses/Error" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: A token from env.http in the job file }
  parameters:
    name: { name: name, in: path, required: true, description: The job's name, schema: { type: string } }
    pathId: { name: id, in: path, required: true, schema: { type: string } }
    id: { name: id, in: query, description: Letters by id, schema: { type: array, items: { type: string } } }
    filter: { name: filter, in: query, style: form, explode: true, description: Each property is a parameter, schema: { $ref: "#/components/schemas/Criteria" } }
    cursor: { name: cursor, in: query, description: The next of the page before, schema: { type: string } }
    limit: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 50 } }
  responses:
    Error:
      description: |
        400 a bad request; 401 no valid token; 429 too many wrong tokens from this address;
        403 a read-only token, another origin or a foreign Host;
        404 no such job, letter or task; 413 a body over 3 MiB; 429 four actions are running; 503 a server of the job failed
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    Outcome: { description: What came of it, content: { application/json: { schema: { $ref: "#/components/schemas/Outcome" } } } }
    Task: { description: The task, content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } } }
    Started:
      description: The action runs in the background
      headers: { Location: { description: The task, schema: { type: string } } }
      content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
  schemas:
    Error:
      type: object
      properties: { error: { type: string } }
    Criteria:
      type: object
      description: The parts combine. Status, stage and code take lists with commas.
      properties:
        status: { type: string, description: "pending (the default without ids), replayed, ignored, superseded, rolled_back or all" }
        stage: { type: string, description: "SOURCE, TRANSFORM or SINK" }
        code: { type: string, examples: [TOO_LONG] }
        table: { type: string }
        target: { type: string, description: "A table of the sink, as /tables names it. An erase does not take it" }
        cause: { type: string, description: A cause's id }
        since: { type: string, description: "Bounds the last failure: a time, a date, or an age such as 2h. A time with no zone is in job.time_zone" }
        until: { type: string, description: "Like since, and exclusive" }
        search: { type: string, description: "A letter's id, or text in the table's name, the code, the message, the original data or the reason for ignoring" }
        as_of: { type: string, description: "From a Selection. It keeps out the letters that arrived after it, and ages count back from it. A replay also leaves alone the letters that were ignored after it" }
    Filter:
      description: An empty filter takes every pending letter.
      allOf:
        - $ref: "#/components/schemas/Criteria"
        - properties: { ids: { type: array, minItems: 1, maxItems: 5000, items: { type: string } } }
    ResumeRequest:
      type: object
      properties: { reset_budget: { type: boolean } }
    ExportRequest:
      type: object
      required: [filter]
      properties:
        filter: { $ref: "#/components/schemas/Filter" }
        format: { enum: [csv, json], default: csv }
        byte_order_mark: { type: boolean, description: Start a CSV with the mark that a spreadsheet needs to read UTF-8 }
    Fields:
      type: object
      properties:
        at_fault: { type: array, description: Those that the errors name, items: { type: string } }
        others: { type: array, description: The other fields of the source rows, items: { type: string } }
    ReplayRequest:
      type: object
      required: [filter]
      properties:
        filter: { $ref: "#/components/schemas/Filter" }
        dry_run: { type: boolean, description: Write and roll back }
        force: { type: boolean, description: Also write over newer data }
        rate: { type: number, description: The most letters a second; 0 for no limit }
        set: { type: array, description: "Each is field=value. The value is JSON, text in single quotes, or plain text", items: { type: string, examples: [country=DE] } }
        patch: { type: string, description: SQL expressions that compute fields of the source row, examples: ["substring(note, 1, 100) as note"] }
        payload: { type: string, description: Takes the place of the message of the filter's one id }
        encoding: { enum: [text, base64], default: text }
    IgnoreRequest:
      type: object
      required: [filter]
      properties: { filter: { $ref: "#/components/schemas/Filter" }, reason: { type: string, maxLength: 1000 } }
    PurgeRequest:
      type: object
      required: [filter]
      properties: { filter: { $ref: "#/components/schemas/Filter" } }
    Outcome:
      type: object
      properties:
        changed: { type: boolean, description: False if the job was already as asked }
        message: { type: string }
        warnings: { type: array, items: { type: string } }
    Jobs:
      type: object
      properties:
        jobs:
          type: array
          items:
            type: object
            properties:
              name: { type: string }
              status: { oneOf: [{ $ref: "#/components/schemas/Status" }, { type: "null" }] }
              error: { type: string }
        failures:
          description: The job files that this process cannot use, and the jobs that have stopped in it.
          type: array
          items:
            type: object
            properties:
              kind: { enum: [file_refused, job_failed] }
              file: { type: string }
              job: { type: string, description: Empty for a file that has never loaded. }
              reason: { type: string }
    Ledger:
      type: object
      description: Rows; consumed is the sum of the others.
      properties: { consumed: { type: integer }, written: { type: integer }, filtered: { type: integer }, rejected: { type: integer } }
    Status:
      description: What a server that is down would have said is left out, or null.
      allOf:
        - $ref: "#/components/schemas/Ledger"
        - properties:
            job: { type: string }
            state: { enum: [running, stalled, paused, halted, stopped] }
            reason: { type: string }
            members: { type: integer }
            lag: { type: [integer, "null"] }
            outages: { type: array, items: { $ref: "#/components/schemas/Outage" } }
            trend: { enum: [keeping_up, catching_up, falling_behind, not_reading, ""], description: Empty while it is not known }
            rows_per_second: { type: [number, "null"], description: "Source rows, over about the last half minute" }
            delay_seconds: { type: [number, "null"], description: The age of the oldest message that is not committed }
            caught_up_in_seconds: { type: [number, "null"], description: Null unless the job is catching up }
            history: { type: array, description: The last 15 minutes, items: { $ref: "#/components/schemas/Point" } }
            pending_letters: { type: integer }
            unpublished_letters: { type: integer }
            dropped_letters: { type: integer }
            budgets: { type: array, items: { $ref: "#/components/schemas/Budget" } }
            tables: { type: array, items: { $ref: "#/components/schemas/TableCount" } }
            partitions: { type: array, items: { $ref: "#/components/schemas/Partition" } }
            warnings: { type: array, items: { type: string } }
            filtered_by_reason:
              type: array
              description: The largest first.
              items: { type: object, properties: { reason: { type: string }, rows: { type: integer } } }
            verifications: { type: array, items: { $ref: "#/components/schemas/Verification" } }
    Outage:
      type: object
      description: A server that the members are waiting for. They keep retrying, and lose nothing.
      properties:
        server: { type: string, description: Empty if it is not known which }
        since: { $ref: "#/components/schemas/Time" }
        details: { type: array, items: { type: string } }
    Point:
      type: object
      properties:
        at: { $ref: "#/components/schemas/Time" }
        rows_per_second: { type: number, description: Since the point before }
        lag: { type: integer }
        is_first: { type: boolean, description: "No member ran just before it, so it has no speed" }
    Targets:
      type: object
      properties:
        tables: { type: array, items: { $ref: "#/components/schemas/Target" } }
    Target:
      allOf:
        - $ref: "#/components/schemas/TableCount"
        - properties:
            pending_letters: { type: integer }
            schema_changes: { $ref: "#/components/schemas/ActivityPage/properties/actions" }
            verification: { oneOf: [{ $ref: "#/components/schemas/Verification" }, { type: "null" }] }
    Verification:
      type: object
      description: A table's latest. A table that was never verified has none.
      properties:
        table: { type: string }
        verified_at: { $ref: "#/components/schemas/Time" }
        differences: { type: integer, description: "Found and not repaired, by the last verification of all of the table and by those since" }
        up_to:
          type: array
          description: The first offset of each partition that was not covered.
          items: { type: object, properties: { topic: { type: string }, partition: { type: integer }, offset: { type: integer, format: int64 } } }
    VerifyRequest:
      type: object
      properties:
        tables: { type: array, description: Only these tables, items: { type: string } }
        since: { type: string, description: "Read only the messages from this time, date or age on, such as 2h" }
        rate: { type: number, description: The most rows to read and repair in a second; 0 for no limit }
        skip_columns: { type: array, description: Not compared, items: { type: string, examples: [updated_at, orders.note] } }
        repair: { type: boolean, description: "Write the right rows, with no further question" }
    VerifyResult:
      type: object
      properties:
        summary: { $ref: "#/components/schemas/VerifySummary" }
        findings: { type: array, maxItems: 1000, description: "The first 1,000, repaired ones too", items: { $ref: "#/components/schemas/Finding" } }
        total_findings: { type: integer }
    VerifyCounts:
      type: object
      description: Rows. The tables agree with the topics if missing, different and extra add up to repaired.
      properties:
        checked: { type: integer, description: "Mentioned by the topic, deleted ones too, and compared" }
        missing: { type: integer }
        different: { type: integer }
        extra: { type: integer }
        unknown: { type: integer, description: "In the table, and not mentioned by the topic" }
        unchecked: { type: integer, description: "Mentioned, and cannot be recomputed" }
        repaired: { type: integer }
    VerifySummary:
      allOf:
        - $ref: "#/components/schemas/VerifyCounts"
        - properties:
            tables: { type: array, items: { $ref: "#/components/schemas/VerifiedTable" } }
            partitions: { type: array, items: { $ref: "#/components/schemas/Coverage" } }
            notes: { type: array, description: "What else could not be checked, and why", items: { type: string } }
    VerifiedTable:
      allOf:
        - $ref: "#/components/schemas/VerifyCounts"
        - properties:
            table: { type: string }
            not_verified: { type: string, description: "Why the table was not compared at all, or empty" }
            left_out: { type: array, items: { type: object, properties: { column: { type: string }, reason: { type: string } } } }
            repairable:
              type: object
              description: The rows that a repair would write.
              properties: { inserts: { type: integer }, updates: { type: integer }, deletes: { type: integer } }
    Coverage:
      type: object
      description: The offsets of a partition that were read.
      properties:
        topic: { type: string }
        partition: { type: integer }
        from: { type: integer, format: int64 }
        to: { type: integer, format: int64, description: Exclusive }
        gap: { type: string, description: "Why some of what the job has committed was not read, or empty" }
    Finding:
      type: object
      description: A row that is not as the topic has it, and the last message that changed it.
      properties:
        finding: { enum: [missing, different, extra] }
        table: { type: string }
        key: { $ref: "#/components/schemas/Values" }
        columns: { type: array, items: { $ref: "#/components/schemas/Difference" } }
        source_topic: { type: string }
        source_partition: { type: integer }
        source_offset: { type: integer, format: int64 }
        no_repair: { type: string, description: "Why a repair would leave the row alone, or empty" }
    Values:
      type: object
      description: Some values of a row, as text, by column. The key of a table that has none is all its values.
      additionalProperties: { type: [string, "null"] }
    Difference:
      type: object
      properties: { column: { type: string }, expected: { type: [string, "null"] }, stored: { type: [string, "null"] } }
    TraceRequest:
      type: object
      description: The parts combine. It needs where, key or offset.
      properties:
        where: { type: array, items: { type: string, examples: [order_id=4711] } }
        key: { type: string, description: A message's key }
        offset: { type: string, description: "PARTITION:OFFSET or TOPIC:PARTITION:OFFSET" }
        table: { type: string, description: "A source table or a topic, or the last parts of its name" }
        since: { type: string, description: "Bounds the messages' times: a time, a date, or an age such as 2h" }
        until: { type: string, description: "Like since, and exclusive" }
        explain: { type: boolean, description: Show the row after each transform }
    Story:
      type: object
      properties:
        events: { type: array, maxItems: 1000, description: The source rows in order, items: { $ref: "#/components/schemas/TracedEvent" } }
        rows: { type: array, description: The tables' rows as they are now, items: { $ref: "#/components/schemas/TracedRow" } }
        notes: { type: array, items: { type: string } }
    TracedEvent:
      type: object
      properties:
        source_topic: { type: string }
        source_partition: { type: integer }
        source_offset: { type: integer, format: int64 }
        source_index: { type: integer }
        source_timestamp: { $ref: "#/components/schemas/Time" }
        change: { enum: [insert, update, delete, truncate, ""] }
        row: { type: [object, "null"] }
        outcome: { enum: [written, filtered, rejected, unread] }
        reason: { type: string }
        error_id: { type: string, description: Empty unless the row has a letter }
        letter_status: { type: string }
        tables: { type: array, description: "Those that it was written to, by the job or by a replay", items: { type: string } }
        other_job_version: { type: boolean, description: Another version of the job file handled it }
        steps:
          type: array
          description: Only with explain.
          items: { type: object, properties: { transform: { type: string }, rows: { type: array, items: { type: object } } } }
    TracedRow:
      type: object
      properties:
        table: { type: string }
        key: { $ref: "#/components/schemas/Values" }
        values: { description: Null if the table has no such row, oneOf: [{ $ref: "#/components/schemas/Values" }, { type: "null" }] }
        agreement: { enum: [agrees, missing, different, extra, unknown, unchecked] }
        columns: { type: array, items: { $ref: "#/components/schemas/Difference" } }
    TableCount:
      type: object
      description: One target table, over all runs and replays.
      properties:
        table: { type: string, description: "Or (no table) for rejected rows that reached none, (others) past 1,000 tables, or (query)." }
        inserts: { type: integer }
        updates: { type: integer }
        deletes: { type: integer }
        rejections: { type: integer }
        delay_seconds: { type: [number, "null"], description: How long the latest changes took from their source. }
        last_change: { type: [string, "null"], format: date-time }
    Budget:
      type: object
      description: A limit of 0 is no limit.
      properties:
        stage: { $ref: "#/components/schemas/Stage" }
        mode: { enum: [DISABLE, LOG, ROUTE] }
        entered: { type: integer }
        rejected: { type: integer }
        max_error_records: { type: integer }
        max_error_ratio: { type: number }
        max_error_ratio_min_records: { type: integer }
        on_exceed: { enum: [FAIL, PAUSE] }
        stopped_by: { enum: [max_error_records, max_error_ratio, ""], description: The limit that has paused or halted the job }
        window_ms: { type: integer, description: How far back the counts go; 0 is for good. }
        alerts:
          type: array
          description: The mildest first. Each has a ratio or records.
          items:
            type: object
            properties:
              ratio: { type: number }
              records: { type: integer }
              action: { enum: [NOTIFY, PAUSE, FAIL] }
        tables:
          type: array
          description: Counted only where there are alerts. The sickest is first.
          items:
            type: object
            properties:
              table: { type: string }
              entered: { type: integer }
              rejected: { type: integer }
              level: { type: integer, description: "The gravest alert that it has reached, from 1, or 0." }
              has_stopped_job: { type: boolean, description: An alert for this table has paused or halted the job }
    Partition:
      allOf:
        - $ref: "#/components/schemas/Ledger"
        - properties:
            topic: { type: string }
            partition: { type: integer }
            offset: { type: [integer, "null"] }
            end: { type: [integer, "null"] }
            lag: { type: [integer, "null"] }
            owner: { type: string }
    Stage: { enum: [SOURCE, TRANSFORM, SINK] }
    Time: { type: string, format: date-time }
    Letter:
      type: object
      description: The dead-letter topic's schema, with status, attempts and cause.
      properties:
        error_id: { type: string }
        status: { enum: [pending, replayed, ignored, superseded, rolled_back] }
        attempts: { type: integer }
        cause: { type: string }
        error_stage: { $ref: "#/components/schemas/Stage" }
        plugin_type: { $ref: "#/components/schemas/Stage" }
        plugin_name: { type: string }
        source_table_path: { type: string }
        target_table: { type: [string, "null"], description: The SQL table that the row was for. Several are parted by commas. }
        job_id: { type: integer, format: int64 }
        error_code: { type: string }
        error_message: { type: string }
        error_field: { type: [string, "null"] }
        error_count: { type: integer }
        native_code: { type: [string, "null"] }
        exception_class: { type: string }
        stacktrace: { type: [string, "null"] }
        occur_time: { $ref: "#/components/schemas/Time" }
        source_topic: { type: string }
        source_partition: { type: integer }
        source_offset: { type: integer, format: int64 }
        source_index: { type: integer }
        source_rows: { type: integer, description: How many rows the message has }
        source_timestamp: { type: [string, "null"], format: date-time }
        original_data: { type: [string, "null"] }
        original_key: { type: [string, "null"], contentEncoding: base64 }
        original_value: { type: [string, "null"], contentEncoding: base64 }
        original_headers:
          type: [array, "null"]
          items: { type: object, properties: { key: { type: string }, value: { type: [string, "null"], contentEncoding: base64 } } }
        truncated: { type: boolean }
    LetterPage:
      type: object
      properties:
        letters: { type: array, items: { $ref: "#/components/schemas/Letter" } }
        next: { type: string, description: Empty on the last page }
    LetterDetail:
      allOf:
        - $ref: "#/components/schemas/Letter"
        - properties:
            payload: { type: string }
            encoding: { enum: [text, base64, ""] }
            payload_note: { type: string, description: "Where the payload is from, or why there is none" }
            key: { type: string }
            headers: { type: array, items: { type: object, properties: { key: { type: string }, value: { type: string } } } }
            hint: { type: string }
            reason: { type: string, description: Why it is ignored or superseded }
            retry_at: { $ref: "#/components/schemas/Time" }
            erased_by: { type: string }
            erased_at: { $ref: "#/components/schemas/Time" }
            history: { type: array, items: { $ref: "#/components/schemas/Attempt" } }
    Attempt:
      type: object
      properties:
        number: { type: integer }
        at: { $ref: "#/components/schemas/Time" }
        who: { type: string }
        outcome: { enum: [failed, replayed] }
        stage: { type: string }
        code: { type: string }
        message: { type: string }
        repair: { type: string }
        payload: { type: string }
    Selection:
      type: object
      properties: { count: { type: integer }, as_of: { type: string } }
    Stats:
      type: object
      properties:
        total: { type: integer }
        statuses: { type: object, description: Counted as if the filter took every status, additionalProperties: { type: integer } }
        tables: { type: array, items: { type: object, properties: { table: { type: string }, count: { type: integer } } } }
        causes: { type: array, items: { $ref: "#/components/schemas/Cause" } }
        more_causes: { type: integer }
    Cause:
      type: object
      properties:
        id: { type: string }
        stage: { $ref: "#/components/schemas/Stage" }
        code: { type: string }
        table: { type: string }
        field: { type: string }
        count: { type: integer }
        first_seen: { $ref: "#/components/schemas/Time" }
        last_seen: { $ref: "#/components/schemas/Time" }
        example_id: { type: string }
        example: { type: string }
        hint: { type: string }
    Timeline:
      type: object
      properties:
        step_seconds: { type: integer }
        buckets: { type: array, items: { type: object, properties: { start: { $ref: "#/components/schemas/Time" }, count: { type: integer } } } }
    Revision:
      type: object
      properties: { revision: { type: string } }
    Tally:
      type: object
      description: For a replay, done is the sum of replayed, superseded, failing and skipped.
      properties:
        selected: { type: integer }
        done: { type: integer }
        replayed: { type: integer }
        superseded: { type: integer }
        failing: { type: integer }
        skipped: { type: integer, description: "Could not be tried, and are unchanged" }
    ActivityPage:
      type: object
      properties:
        next: { type: string, description: Empty on the last page }
        actions:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Tally"
              - properties:
                  id: { type: string }
                  who: { type: string }
                  action: { type: string }
                  selection: { type: string }
                  note: { type: string }
                  state: { enum: [running, done, cancelled, failed, interrupted] }
                  outcome: { type: string }
                  started: { $ref: "#/components/schemas/Time" }
                  updated: { $ref: "#/components/schemas/Time" }
    NotificationPage:
      type: object
      properties:
        next: { type: string, description: Empty on the last page }
        notifications: { type: array, items: { $ref: "#/components/schemas/Notification" } }
    Notification:
      type: object
      description: Without its deliveries, this is what a JSON webhook receives.
      properties:
        id: { type: string }
        time: { $ref: "#/components/schemas/Time" }
        job: { type: string }
        event: { enum: [alert, eased, recovered, paused, resumed, halted, restarted, stalled, unstalled, truncated, lost_commits, schema_changed, differs, test] }
        summary: { type: string }
        stage: { type: string }
        table: { type: string }
        figures:
          type: [object, "null"]
          properties:
            entered: { type: integer }
            rejected: { type: integer }
            ratio: { type: number }
            window_ms: { type: integer }
            level: { type: integer, description: "The gravest alert that the table has reached, from 1, or 0." }
        causes:
          type: array
          items:
            type: object
            properties: { stage: { type: string }, code: { type: string }, table: { type: string }, field: { type: string }, count: { type: integer } }
        link: { type: string }
        deliveries:
          type: array
          items:
            type: object
            properties:
              channel: { type: string }
              state: { enum: [pending, delivered, failed] }
              attempts: { type: integer }
              error: { type: string }
    Result:
      allOf:
        - $ref: "#/components/schemas/Tally"
        - properties:
            action: { type: string }
            dry_run: { type: boolean }
            cancelled: { type: boolean }
            left_alone: { type: integer, description: "Match the filter, but have a status that the action does not apply to" }
            problems:
              type: array
              items: { type: object, properties: { id: { type: string }, code: { type: string }, message: { type: string }, count: { type: integer } } }
            previews:
              type: array
              maxItems: 100
              description: Only of a dry run with a repair, in a job that keeps original data. The list of tasks leaves them out.
              items: { $ref: "#/components/schemas/Preview" }
            erasure:
              type: object
              description: Only of an erase that has ended
              properties:
                purged: { type: integer, description: Selected letters of which only copies were left }
                sharing: { type: integer, description: Other letters that have lost their copy of an erased message }
                cleaned: { type: array, items: { type: object, properties: { place: { type: string }, count: { type: integer } } } }
                remaining:
                  type: array
                  items:
                    type: object
                    properties:
                      kind: { enum: [dead_letter_topic, source_topic, error_table, error_file, bookkeeping, in_flight, elsewhere] }
                      place: { type: string }
                      why: { type: string }
                      count: { type: integer }
                      topic: { type: string }
                      partition: { type: integer }
                      offsets: { type: array, items: { type: integer } }
                      expiry: { enum: [retention, compaction, never, unknown] }
                      expires: { $ref: "#/components/schemas/Time" }
                      expires_at_latest: { $ref: "#/components/schemas/Time" }
    Preview:
      type: object
      description: One letter's source row, before and after a repair.
      properties:
        id: { type: string }
        table: { type: string }
        partition: { type: integer }
        offset: { type: integer, format: int64 }
        outcome: { enum: [replayed, filtered, superseded, failing, skipped] }
        fields:
          type: array
          description: Each value is the first 200 characters of its JSON, or is empty if the row has no such field.
          items:
            type: object
            properties: { name: { type: string }, before: { type: string }, after: { type: string }, changed: { type: boolean } }
    Task:
      type: object
      properties:
        id: { type: string }
        action: { enum: [replay, ignore, purge, erase, export] }
        who: { type: string }
        started: { $ref: "#/components/schemas/Time" }
        state: { enum: [running, done, cancelled, failed] }
        summary: { type: string }
        error: { type: string }
        result: { oneOf: [{ $ref: "#/components/schemas/Result" }, { type: "null" }] }
    Tasks:
      type: object
      properties: { tasks: { type: array, items: { $ref: "#/components/schemas/Task" } } }
