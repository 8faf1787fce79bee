import { z } from 'zod'

// Zod tries `new Function` when it first builds a schema, and the content policy forbids that. So this loads first.
z.config({ jitless: true })
