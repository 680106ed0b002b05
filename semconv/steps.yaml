file_format: definition/2
attributes:
  - key: whyspan.step.input
    brief: What the step was given, as text or JSON.
    stability: development
    type: string
  - key: whyspan.step.output
    brief: What the step produced, as text or JSON.
    stability: development
    type: string
  - key: whyspan.step.fields
    brief: >-
      Declares which inputs each field of the output is made from. A JSON array of pairs of JSON Pointers, the first
      into the output and the second into the ports.
    examples: ['[["/total", "/order/price"], ["/total", "/order/quantity"]]']
    stability: development
    type: string
  - key: whyspan.step.cancelled
    brief: "`true` when the step was stopped from outside."
    stability: development
    type: boolean
  - key: whyspan.model.routing_reason
    brief: Why a model other than `gen_ai.request.model` ran.
    examples: [budget, failover]
    stability: development
    type: string
  - key: whyspan.model.failover_from
    brief: The model that failed before this call. The call also has a `retry` link to the failed one.
    stability: development
    type: string
  - key: whyspan.model.cost
    brief: What the call cost in US dollars, as the runtime reported it.
    stability: development
    type: double
spans:
  - type: whyspan.step
    kind: internal
    name: {note: The step's name}
    brief: Work inside a run. Agents, tools and model calls also follow OpenTelemetry's GenAI convention.
    note: >-
      A span's run comes from its ancestry. The stamps are a fallback for when an ancestor is lost, since an SDK's
      attribute limit can evict them.
    stability: development
    attributes:
      - {ref: whyspan.run.id, requirement_level: recommended}
      - {ref: session.id, requirement_level: recommended}
      - {ref: whyspan.step.input, requirement_level: opt_in}
      - {ref: whyspan.step.output, requirement_level: opt_in}
      - {ref: whyspan.step.fields, requirement_level: opt_in}
      - {ref: whyspan.step.cancelled, requirement_level: opt_in}
      - {ref: whyspan.model.routing_reason, requirement_level: opt_in}
      - {ref: whyspan.model.failover_from, requirement_level: opt_in}
      - {ref: whyspan.model.cost, requirement_level: opt_in}
