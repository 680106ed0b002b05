file_format: definition/2
attributes:
  - key: whyspan.probe
    brief: A resource attribute. `true` on the spans that `whyspan doctor` sends, which never count as work.
    stability: development
    type: boolean
