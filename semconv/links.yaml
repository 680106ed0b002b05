file_format: definition/2
attributes:
  - key: whyspan.link.type
    brief: How the span that holds the link (the effect) depends on the linked span (the cause).
    stability: development
    type:
      members:
        - {id: trigger, value: trigger, brief: Was started by it (cause.start → effect.start)., stability: development}
        - {id: input, value: input, brief: Used its result (cause.end → effect.end)., stability: development}
        - {id: state, value: state, brief: Read what it wrote (cause.end → effect.end)., stability: development}
        - {id: retry, value: retry, brief: Repeats it (cause.end → effect.start)., stability: development}
        - {id: resume, value: resume, brief: Continues it (cause.end → effect.start)., stability: development}
  - key: whyspan.link.port
    brief: The name of the input that the cause filled.
    stability: development
    type: string
  - key: whyspan.link.field
    brief: The part of the cause's output that was used, as a JSON Pointer. Empty for all of it.
    examples: [/items/0/price]
    stability: development
    type: string
  - key: whyspan.link.into
    brief: >-
      Where that part went, unchanged, as a JSON Pointer into the port or, with no port, into the effect's output.
      Absent when the value was only used.
    stability: development
    type: string
  - key: whyspan.link.offset
    brief: >-
      Seconds after the effect's start at which the link was made (default 0). An `input` or `state` link also
      reaches the start of each child begun from then on.
    stability: development
    type: double
  - key: whyspan.link.open
    brief: "`true` when the cause had not ended. The edge then leaves from the cause's start, as a link to an ancestor does."
    stability: development
    type: boolean
  - key: whyspan.link.sampled
    brief: "`false` when the cause was not sampled. Its absence is then no loss."
    stability: development
    type: boolean
  - key: whyspan.link.overflow
    brief: "`true` on a span that carries links for its parent."
    stability: development
    type: boolean
attribute_groups:
  - id: whyspan.link
    visibility: public
    brief: >-
      Attributes of a span link. A causal parent is a link from the effect to the cause. A link without a type is an
      edge of type `link` (cause.end → effect.start).
    stability: development
    attributes:
      - {ref: whyspan.link.type, requirement_level: required}
      - {ref: whyspan.link.port, requirement_level: opt_in}
      - {ref: whyspan.link.field, requirement_level: opt_in}
      - {ref: whyspan.link.into, requirement_level: opt_in}
      - {ref: whyspan.link.offset, requirement_level: recommended}
      - ref: whyspan.link.open
        requirement_level: {conditionally_required: when the cause had not ended}
      - ref: whyspan.link.sampled
        requirement_level: {conditionally_required: when the cause was not sampled}
spans:
  - type: whyspan.link.overflow
    kind: internal
    name: {note: "`links`"}
    brief: Carries links for its parent; ends at once.
    note: >-
      An SDK keeps only a span's last 128 links. Move the rest here before that limit. They count as the parent's
      own, and their offsets are from the parent's start.
    stability: development
    attributes:
      - {ref: whyspan.link.overflow, requirement_level: required}
