file_format: definition/2
attributes:
  - key: whyspan.violation.code
    brief: The finding's code.
    examples: [never_finished]
    stability: development
    type: string
  - key: whyspan.violation.level
    brief: "`error` or `warning`."
    stability: development
    type: string
  - key: whyspan.violation.message
    brief: What was wrong, in words.
    stability: development
    type: string
spans:
  - type: whyspan.violation
    kind: internal
    name: {note: "`whyspan.violation {code}`"}
    brief: A break of the contract that a process noticed. A child of the span at fault, with error status; ends at once.
    note: It is there for the user's own backend. The analyzer judges from the phases, and does not count it as a failure.
    stability: development
    attributes:
      - {ref: whyspan.violation.code, requirement_level: required}
      - {ref: whyspan.violation.level, requirement_level: required}
      - {ref: whyspan.violation.message, requirement_level: required}
      - {ref: whyspan.run.id, requirement_level: recommended}
metrics:
  - name: whyspan.violations
    instrument: counter
    unit: "{violation}"
    brief: Breaks of the contract that this process noticed.
    stability: development
    attributes:
      - {ref: whyspan.violation.code, requirement_level: required}
  - name: whyspan.spans.dropped
    instrument: counter
    unit: "{span}"
    brief: Spans that this process could not store or send.
    stability: development
