/** The models that a run uses besides the one that it trains. Each has a role, which is the recipe key that names it. */
import { z } from 'zod'
import { methodsWhere } from './methods'
import { about } from './recipe-field'

export const Role = z.enum(['reward_model', 'teacher'])
export type Role = z.infer<typeof Role>

/** What each role is called in a sentence. */
export const roleNames: Record<Role, string> = { reward_model: 'reward model', teacher: 'teacher' }

/** A method has a role if it lists the role's key among its `settings`. */
export const forRole = (role: Role) => ({ method: methodsWhere(({ settings }) => settings.includes(role)) })

const reference = z.string().min(1).optional()

export const roleFields = {
  reward_model: reference.meta(
    about(
      'Reward model',
      'A run of the method `reward`, as `RUN` or `RUN@STEP`. Training raises the scores that it gives.',
      forRole('reward_model'),
    ),
  ),
  teacher: reference.meta(
    about('Teacher', 'The model or the run to learn from. It must have the same vocabulary.', forRole('teacher')),
  ),
}

/** A run's record of the weights that have a role in it. */
export const RoleModel = z.object({
  role: Role,
  /** The base model, and the SHA-256 of its file. */
  model_id: z.string(),
  model_name: z.string(),
  model_sha256: z.string(),
  /** When a run has the role: its id, the step of its checkpoint, and the SHA-256 of that checkpoint's weights. */
  run: z.string().nullable(),
  step: z.number().nullable(),
  weights_sha256: z.string().nullable(),
})
export type RoleModel = z.infer<typeof RoleModel>

/** The name that resolves to exactly these weights: `RUN@STEP`, or a model's id. */
export const referenceTo = ({ run, step, model_id }: RoleModel) => (run === null ? model_id : `${run}@${step}`)
