import type { Model } from '@contract/model'
import { useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { Button } from '../../components/Button'
import { Confirm, Dialog } from '../../components/Dialog'
import { formatBytes, plural } from '../../components/format'
import { RunLinks } from '../../components/RunLinks'

/** Asks before a model is removed, or lists the runs that stand in the way. */
export function RemoveModel({ model, onClose }: { model: Model; onClose: () => void }) {
  const { data: runs, isPending } = useQuery({
    queryKey: ['runs of model', model.id],
    queryFn: async () => (await call('models.runs', { model: model.id })).runs,
    gcTime: 0,
  })
  if (isPending) return null
  if (runs?.length) {
    return (
      <Dialog
        narrow
        title={`${model.name} is in use`}
        onClose={onClose}
        actions={<Button onClick={onClose}>Keep it</Button>}
      >
        <p className="muted">
          It is needed by {plural(runs.length, 'run')}. To remove it, first export what you want to keep and delete{' '}
          {runs.length === 1 ? 'that run' : 'those runs'}.
        </p>
        <RunLinks runs={runs} />
      </Dialog>
    )
  }
  return (
    <Confirm
      title={`Remove ${model.name}?`}
      verb="Remove"
      action={() => call('models.remove', { model: model.id })}
      onClose={onClose}
    >
      {model.missing
        ? 'It will leave this list.'
        : model.managed
          ? `Whetstone's copy will be deleted, which frees ${formatBytes(model.bytes)}.`
          : 'It will leave this list. Your own file stays where it is.'}
    </Confirm>
  )
}
