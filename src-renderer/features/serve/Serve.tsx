import './serve.css'
import type { ApiServer } from '@contract/calls/api'
import type { RunDetail } from '@contract/run'
import { useMutation, useQuery } from '@tanstack/react-query'
import { Eye, EyeOff, RefreshCw } from 'lucide-react'
import { Switch, Tabs } from 'radix-ui'
import { useState } from 'react'
import { call } from '../../api/connection'
import { apiQuery, queryClient } from '../../api/queries'
import { IconButton, Spinner } from '../../components/Button'
import { Command } from '../../components/Command'
import { Confirm } from '../../components/Dialog'
import { FailureNotice } from '../../components/Notice'
import { Section } from '../../components/Page'
import { KEY_VARIABLE, snippets } from './snippets'

function Key({ value }: { value: string }) {
  const [isShown, setShown] = useState(false)
  const [isAsking, setAsking] = useState(false)
  return (
    <dd className="row">
      <div className="grow">
        <Command text={value} shown={isShown ? value : '•'.repeat(24)} label="the key" />
      </div>
      <IconButton
        label={isShown ? 'Hide the key' : 'Show the key'}
        icon={isShown ? EyeOff : Eye}
        onClick={() => setShown(!isShown)}
      />
      <IconButton label="Replace the key" icon={RefreshCw} onClick={() => setAsking(true)} />
      {isAsking && (
        <Confirm
          title="Replace the key?"
          verb="Replace"
          action={() => call('api.replaceKey', {})}
          onClose={() => setAsking(false)}
        >
          Every program that uses the old key will be refused, for all runs, until you give it the new one.
        </Confirm>
      )}
    </dd>
  )
}

function Connection({ server, model }: { server: ApiServer; model: string }) {
  return (
    <>
      <dl className="serve-facts">
        <dt>Address</dt>
        <dd>
          <Command text={server.url} label="the address" />
        </dd>
        <dt>Model</dt>
        <dd>
          <Command text={model} label="the model's name" />
        </dd>
        <dt>Key</dt>
        <Key value={server.key} />
      </dl>
      <Tabs.Root className="stack snug" defaultValue="Python">
        <Tabs.List className="tabs" aria-label="Language of the example">
          {Object.keys(snippets).map((language) => (
            <Tabs.Trigger key={language} value={language}>
              {language}
            </Tabs.Trigger>
          ))}
        </Tabs.List>
        {Object.entries(snippets).map(([language, write]) => (
          <Tabs.Content key={language} value={language} className="serve-snippet" tabIndex={-1}>
            <Command text={write(server.url, model)} label="the example" />
          </Tabs.Content>
        ))}
      </Tabs.Root>
      <p className="muted small">
        Put the key in the environment variable <code>{KEY_VARIABLE}</code> before you run the example.
      </p>
    </>
  )
}

/** The switch that serves a run through OpenAI's API. The host holds its state, so it survives a reload. */
export function Serve({ run: { run } }: { run: RunDetail }) {
  const query = useQuery(apiQuery)
  const change = useMutation({
    async mutationFn(on: boolean) {
      await (on ? call('api.start', { targets: [run] }) : call('api.stop', { model: run }))
      await queryClient.invalidateQueries(apiQuery)
    },
  })
  const server = query.data?.models.includes(run) ? query.data : undefined
  const failure = change.error ?? query.error
  return (
    <Section title="Call it from your programs">
      <div className="card stack snug">
        <label className="row loose">
          <Switch.Root
            className="switch"
            aria-label="Serve this run"
            checked={change.isPending ? change.variables : server !== undefined}
            onCheckedChange={(on) => change.isPending || change.mutate(on)}
          >
            <Switch.Thumb />
          </Switch.Root>
          <span className="grow lines">
            <span className="strong">Serve this run</span>
            <span className="muted">
              Any program that speaks OpenAI&apos;s API can use it, on this computer only, until you close Whetstone.
            </span>
          </span>
          {change.isPending && <Spinner />}
        </label>
        {server && <Connection server={server} model={run} />}
      </div>
      {failure && <FailureNotice failure={failure} />}
    </Section>
  )
}
