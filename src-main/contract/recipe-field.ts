import { z } from 'zod'

/** A field has an effect only while each of these other fields has one of the values given. */
export type Condition = Record<string, readonly string[]>

export const about = (title: string, description: string, only?: Condition) => ({
  title,
  description,
  ...(only && { only }),
})

export const count = z.int().min(1)
