file_format: definition/2
attribute_groups:
  - id: whyspan.ticket
    visibility: public
    brief: >-
      A ticket carries a queued run to the process that runs it, as plain strings that are valid in a queue message,
      in HTTP and in the environment. Readers ignore the case of a header's name, and fields that they do not know.
    stability: development
    annotations:
      headers:
        traceparent: The queued span, as W3C Trace Context.
        tracestate: W3C Trace Context's, when it is not empty.
        whyspan: "The fields below, form-encoded in UTF-8: `queued=00-…-01&run=r-1&session=s-1&source=cron`."
      fields:
        queued: The queued span again, as a `traceparent` value. It wins, because HTTP instrumentation overwrites that header.
        run: "`whyspan.run.id`. Required."
        session: "`session.id`. Required."
        source: "`whyspan.run.source`. Required."
        label: "`whyspan.run.label`, up to 500 characters."
        parent: "`whyspan.session.parent_id`."
        timeout: "`whyspan.run.timeout`."
        attempt: "`whyspan.run.attempt`."
        retry: The run span that this attempt repeats, as a `traceparent` value.
        resume: The run span that this attempt continues, as a `traceparent` value.
