/** The choices for a setting that names a reward model or a teacher. */
import { isRewardModel } from '@contract/methods'
import type { Role } from '@contract/roles'
import type { Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { useQuery } from '@tanstack/react-query'
import { modelsQuery, runsQuery } from '../../api/queries'
import { formatDateTime } from '../../components/format'

/** What can take each role: reward models, or else the models and the runs that write text. */
const scoresReplies: Record<Role, boolean> = { reward_model: true, teacher: false }

/** The runs that can take a role, newest first. */
export function useRunsFor(role: Role): Run[] {
  return (useQuery(runsQuery).data ?? []).filter(
    ({ status, checkpoint, recipe }) =>
      (status === 'finished' || status === 'stopped') &&
      checkpoint !== null &&
      traitsOf(recipe).hasLanguageModel &&
      isRewardModel(recipe.method) === scoresReplies[role],
  )
}

/** `chosen` is listed even if it is not on offer, as when a repeated run names one checkpoint of a run. */
export function RoleOptions({ role, chosen }: { role: Role; chosen: string }) {
  const models = useQuery(modelsQuery).data ?? []
  const options = [
    ...useRunsFor(role).map(({ run, name, created_at }) => ({
      id: run,
      text: `${name}, ${formatDateTime(created_at)}`,
    })),
    ...(scoresReplies[role] ? [] : models.map(({ id, name, quant }) => ({ id, text: `${name}, ${quant}` }))),
  ]
  const isListed = chosen === '' || options.some(({ id }) => id === chosen)
  return [{ id: '', text: 'None' }, ...options, ...(isListed ? [] : [{ id: chosen, text: chosen }])].map(
    ({ id, text }) => (
      <option key={id} value={id}>
        {text}
      </option>
    ),
  )
}
