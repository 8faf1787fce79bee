import { z } from 'zod'

/** A condition on a recipe. It holds when each of these keys has one of the values listed for it. */
export type Condition = Record<string, readonly string[]>

/** In a condition, this stands for any value at all of an optional key. */
export const SET = 'set'

/** The metadata of a recipe field: its title, its help text, and the conditions, any of which gives it an effect. */
export const about = (title: string, description: string, ...only: Condition[]) => ({
  title,
  description,
  only,
})

export const count = z.int().min(1)
