import { type Preferences, Stored } from '@contract/preferences'
import { useMutation } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { choosePath } from '../../api/files'
import { queryClient, settingsQuery } from '../../api/queries'
import { Button } from '../../components/Button'
import { formatBytes } from '../../components/format'
import { FailureNotice, Notice } from '../../components/Notice'
import { Figure, Section } from '../../components/Page'

const labels = { models: 'Models', runs: 'Runs', datasets: 'Data', exports: 'Exports', other: 'Other' }

export function Storage({ home, next_home, can_choose_home, used }: Preferences) {
  const { mutate, error } = useMutation({
    mutationFn: (path: string) => call('settings.home', { path }),
    onSuccess: (settings) => queryClient.setQueryData(settingsQuery.queryKey, settings),
  })
  const choose = () => void choosePath('storage').then((path) => path && mutate(path))
  return (
    <Section title="Storage">
      <div className="card row spread loose">
        <div className="lines grow">
          <code>{home}</code>
          {!can_choose_home && <span className="muted small">This is set by WHETSTONE_HOME.</span>}
        </div>
        <Button disabled={!can_choose_home} onClick={choose}>
          Change…
        </Button>
      </div>
      {error && <FailureNotice failure={error} />}
      {next_home && (
        <Notice
          tone="info"
          title={`From its next start, Whetstone uses \`${next_home}\`.`}
          detail="Nothing is moved. To take your models and runs along, quit Whetstone and copy what is in the folder above to the new one."
        >
          <Button onClick={() => mutate(home)}>Undo</Button>
        </Notice>
      )}
      <dl className="figure-row">
        {Stored.options.map((name) => (
          <Figure key={name} label={labels[name]} value={formatBytes(used[name])} />
        ))}
      </dl>
    </Section>
  )
}
