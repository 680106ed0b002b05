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
    brief: The version read or written, such as a counter, an etag or a content hash.
    stability: development
    type: string
spans:
  - type: whyspan.resource.access
    kind: internal
    name: {note: "`{operation} {uri}`"}
    brief: One read or write of shared state; ends at once.
    note: A read joins the write with its URI and version, with or without a `state` link.
    stability: development
    attributes:
      - {ref: whyspan.resource.operation, requirement_level: required}
      - {ref: whyspan.resource.uri, requirement_level: required}
      - {ref: whyspan.resource.version, requirement_level: required}
