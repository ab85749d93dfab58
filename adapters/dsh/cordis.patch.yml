- insert:
    - id: jetd
      name: dsh-jetd
