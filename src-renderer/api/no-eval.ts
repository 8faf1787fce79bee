import { z } from 'zod'

// Zod tries `new Function` when it first builds a schema, which the Content Security Policy forbids. This module turns
// that off, so it must be imported before any module that defines a schema.
z.config({ jitless: true })
