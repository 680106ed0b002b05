file_format: definition/2
attributes:
  - key: whyspan.run.phase
    brief: Which of a run's three spans this is.
    stability: development
    type:
      members:
        - {id: queued, value: queued, brief: The runtime accepted the work., stability: development}
        - {id: processing, value: processing, brief: An attempt began., stability: development}
        - {id: processed, value: processed, brief: An attempt ended., stability: development}
  - key: whyspan.run.id
    brief: The run's id, unique, and the same on every attempt. Also stamped on the spans inside the run.
    stability: development
    type: string
  - key: session.id
    brief: OpenTelemetry's session id. Also stamped on the spans inside a run that have none of their own.
    stability: development
    type: string
  - key: whyspan.run.source
    brief: What asked for the work. An open set.
    examples: [chat, cron, subagent, queue]
    stability: development
    type: string
  - key: whyspan.run.label
    brief: The task, in a person's words.
    stability: development
    type: string
  - key: whyspan.session.parent_id
    brief: The session that delegated this run.
    stability: development
    type: string
  - key: whyspan.run.attempt
    brief: The attempt's number, for information only. An attempt is identified by its run span's id.
    stability: development
    type: int
  - key: whyspan.run.queued_signal
    brief: "`false` where the runtime has no queue for this source. Coverage shows it, and it is no finding."
    stability: development
    type: boolean
  - key: whyspan.run.timeout
    brief: Seconds allowed until the next phase, above 0. The default is 900.
    stability: development
    type: double
  - key: whyspan.run.outcome
    brief: How the attempt ended.
    stability: development
    type:
      members:
        - {id: completed, value: completed, brief: The work was done., stability: development}
        - {id: failed, value: failed, brief: The work failed., stability: development}
        - {id: cancelled, value: cancelled, brief: Stopped from outside. Needs no marker., stability: development}
        - {id: skipped, value: skipped, brief: Dropped on purpose. Needs no marker., stability: development}
        - {id: suspended, value: suspended, brief: To be resumed. Has no deadline., stability: development}
  - key: whyspan.ticket.error
    brief: Why the ticket that should have started this attempt named no run. The attempt then has a new run id.
    stability: development
    type: string
  - key: whyspan.ticket.damage
    brief: What was wrong with a ticket that still named its run.
    stability: development
    type: string
attribute_groups:
  - id: whyspan.run.identity
    visibility: internal
    attributes:
      - {ref: whyspan.run.phase, requirement_level: required}
      - {ref: whyspan.run.id, requirement_level: required}
      - {ref: session.id, requirement_level: required}
      - {ref: whyspan.run.source, requirement_level: required}
      - ref: whyspan.session.parent_id
        requirement_level: {conditionally_required: when the source is `subagent`}
      - {ref: whyspan.run.label, requirement_level: recommended}
      - {ref: whyspan.run.attempt, requirement_level: opt_in}
spans:
  - type: whyspan.run.queued
    kind: producer
    name: {note: "`queued {label}`"}
    brief: A runtime accepted a unit of work. Phase `queued`; a child of whatever asked for the work; ends at once.
    note: It may repeat. A retry or a resumption queues the same run id again.
    stability: development
    attributes:
      - ref_group: whyspan.run.identity
      - {ref: whyspan.run.timeout, requirement_level: opt_in}
  - type: whyspan.run.processing
    kind: internal
    name: {note: "`processing {label}`"}
    brief: >-
      The marker. Phase `processing`; a child of the run span, with a `trigger` link to the queued span; ends at once.
    note: >-
      An SDK exports a span only when it ends, so a hung or killed run would leave no trace. A marker whose parent
      never arrives names the span that died. Give it the run span's `retry` or `resume` link too: that is how a dead
      attempt is placed among the others, since clocks never decide a finding.
    stability: development
    attributes:
      - ref_group: whyspan.run.identity
      - {ref: whyspan.run.timeout, requirement_level: opt_in}
      - {ref: whyspan.run.queued_signal, requirement_level: opt_in}
      - {ref: whyspan.ticket.error, requirement_level: opt_in}
      - {ref: whyspan.ticket.damage, requirement_level: opt_in}
  - type: whyspan.run.processed
    kind: consumer
    name: {note: "`run {label}`"}
    brief: >-
      The run span. Phase `processed`; a child of the queued span, with a `trigger` link to it; the parent of the
      run's work; ends with the attempt.
    note: >-
      Being a child of the queued span keeps a run whole under parent-based sampling. A runtime that starts a new
      trace must keep the sampling decision. Set the attributes when the span starts, and the outcome before it ends.
      A caller that waits for the run gives itself an `input` link to this span, or, within one trace, to the queued span.
    stability: development
    attributes:
      - ref_group: whyspan.run.identity
      - {ref: whyspan.run.outcome, requirement_level: required}
      - {ref: whyspan.run.queued_signal, requirement_level: opt_in}
      - {ref: whyspan.ticket.error, requirement_level: opt_in}
      - {ref: whyspan.ticket.damage, requirement_level: opt_in}
