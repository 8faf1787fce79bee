import { connection } from '../../api/connection'
import { useStore } from '../../api/store'
import { Notice } from '../../components/Notice'

export function ConnectionBanner() {
  const state = useStore(connection)
  if (state === 'open' || state === 'connecting') return null
  return (
    <div className="banner">
      {state === 'lost' ? (
        <Notice
          tone="warning"
          title="Connection lost. Reconnecting…"
          detail="Training goes on as long as the server is running. If you use an SSH tunnel, check that it is open."
        />
      ) : (
        <Notice
          tone="error"
          title="Whetstone was restarted, so this address no longer works."
          detail="Open the new address that the server printed."
        />
      )}
    </div>
  )
}
