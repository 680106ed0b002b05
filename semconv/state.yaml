file_format: definition/2
attributes:
  - key: whyspan.resource.operation
    brief: What was done to the resource.
    stability: development
    type:
      members:
        - {id: read, value: read, stability: development}
        - {id: write, value: write, stability: development}
        - {id: delete, value: delete, stability: development}
  - key: whyspan.resource.uri
    brief: Names the resource, the same in every process.
    examples: ["memory://notes/customer-7"]
    stability: development
    type: string
  - key: whyspan.resource.version
    brief: >-
      The version read or written, such as a counter, an etag or a content hash (`sha256:` and hex digits).
      `absent` for a delete, and for a read that found nothing.
    stability: development
    type: string
  - key: whyspan.resource.clock
    brief: >-
      Names the clock that timed the access. Times are compared only between accesses with one clock. By default it
      is the resource's `host.id` or `host.name`, else the whole resource.
    stability: development
    type: string
spans:
  - type: whyspan.resource.access
    kind: internal
    name: {note: "`{operation} {uri}`"}
    brief: One read or write of shared state; ends at once.
    note: >-
      A read joins the write with its URI and version, with or without a `state` link. Start the span before the
      operation if you can. The span that uses what was read gives itself an `input` link to the read.
    stability: development
    attributes:
      - {ref: whyspan.resource.operation, requirement_level: required}
      - {ref: whyspan.resource.uri, requirement_level: required}
      - {ref: whyspan.resource.version, requirement_level: required}
      - {ref: whyspan.resource.clock, requirement_level: opt_in}
      - {ref: whyspan.step.output, requirement_level: opt_in}
