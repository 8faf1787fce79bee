import { z } from 'zod'

/**
 * The reward model that a critic starts as a copy of. `adapter` is its file. Its scores become rewards when they are
 * multiplied by `scale` and `shift` is added, so the critic's outputs are treated alike.
 */
export const CriticStart = z.object({ adapter: z.string(), scale: z.number(), shift: z.number() })
export type CriticStart = z.infer<typeof CriticStart>
