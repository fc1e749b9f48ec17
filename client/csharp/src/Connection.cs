using System;
using System.Threading;
using System.Threading.Tasks;

namespace Lobbynode.Client
{
    // Keeps one session linked to some node, until the session or the caller ends it.
    sealed class Connection : ITransport
    {
        // A link that lasts this long resets the back-off. One that is cut at once does not.
        static readonly TimeSpan Steady = TimeSpan.FromSeconds(5);

        readonly object gate = new object();
        readonly Nodes nodes;
        readonly Tracker tracker;
        readonly CancellationTokenSource stop = new CancellationTokenSource();
        readonly TaskCompletionSource<bool> first = Wait.Promise<bool>();
        string credential;
        Link link;
        // During a move, the link that may take over, or has.
        Link second;
        // Ends with the link once that has brought the session, or with null at the connection's end.
        volatile TaskCompletionSource<Link> live = Wait.Promise<Link>();
        volatile CallException ended;

        public CallException Ended => ended;

        public Connection(Nodes nodes, Tracker tracker)
        {
            this.nodes = nodes;
            this.tracker = tracker;
        }

        // Returns once it is connected. Until then, a failure leaves the tracker as it was, for another login.
        public async Task Start(string credential, CancellationToken cancel)
        {
            this.credential = credential;
            _ = Run();
            using (cancel.Register(() => End(CallException.Closed(), onlyIfNew: true)))
                if (await first.Task) return;
            cancel.ThrowIfCancellationRequested();
            throw ended.Again();
        }

        public void End(CallException why, bool onlyIfNew = false)
        {
            lock (gate)
            {
                if (ended != null || onlyIfNew && first.Task.IsCompleted) return;
                ended = why;
                live.TrySetResult(null);
                if (!first.TrySetResult(false)) tracker.End(why);
            }
            link?.Close(why);
            stop.Cancel();
        }

        public async Task<Reply> Send(Call call, CancellationToken cancel)
        {
            var ready = live.Task;
            if (!await Wait.AtMost(nodes.PingAfter, ready, cancel) || ready.Result == null) throw CallException.Unavailable("no node is connected");
            try
            {
                return await ready.Result.Send(call, cancel);
            }
            catch (CallException e)
            {
                // The news of the session's end can overtake an answer.
                var cause = e.InnerException as CallException ?? e;
                if (cause.EndsSession) End(cause);
                // A node that is cut off from the others still answers pings.
                else if (e.Code == "unavailable" && nodes.Count > 1) ready.Result.Close(e);
                throw;
            }
        }

        async Task Run()
        {
            // Only the first connection is ever given up: a wrong address should not hang a login.
            var giveUpAt = Wait.Now + nodes.RetryFor;
            for (var failures = 0; ; failures++)
            {
                var began = Wait.Now;
                lock (gate)
                {
                    if (ended != null) return;
                    link = NewLink(nodes.Current);
                }
                link.Dial(credential, nodes.PingAfter, 0);
                var error = await Lost();
                if (error.EndsSession) End(error);
                if (Unlink() && Wait.Now - began > Steady) failures = 0;
                var pause = (error.RetryAfter ?? TimeSpan.Zero) + Wait.Backoff(failures, 3000);
                if (Wait.Now + pause > giveUpAt) End(error, onlyIfNew: true);
                nodes.Leave(link.Node);
                await Task.WhenAny(Task.Delay(pause, stop.Token));
            }
        }

        Link NewLink(string node) => new Link(node, Pushed) { AskedToMove = (from, below, tries) => _ = Move(from, below, tries) };

        // Ends once a link is lost from which no other has taken over.
        async Task<CallException> Lost()
        {
            for (; ; )
            {
                Task<CallException> lost;
                lock (gate)
                {
                    lost = link.Lost;
                    if (lost.IsCompleted) return lost.Result;
                }
                await lost;
            }
        }

        // Looks for a node that has fewer sockets, and keeps the present one meanwhile.
        async Task Move(Link from, uint below, uint tries)
        {
            for (var node = from.Node; tries > 0; tries--)
            {
                Link next;
                lock (gate)
                {
                    if (second != null || from != link || from.Lost.IsCompleted) return;
                    next = second = NewLink(node = nodes.After(node));
                }
                next.Dial(credential, nodes.PingAfter, below);
                var why = await await Task.WhenAny(from.Lost, next.Lost);
                Link kept;
                lock (gate) (kept, second) = (link, null);
                if (kept != from) from.Close(why);
                if (kept != next) next.Close(why);
            }
        }

        // A link must begin where the old one has got to. Otherwise either could be behind, and the session might go back.
        bool TakeOver(Link next, Update update)
        {
            if (link.Lost.IsCompleted || update.Session?.ToJson() != tracker.Latest.Session.ToJson()) return false;
            link.Depart();
            (link, live, nodes.Current) = (next, Wait.Promise<Link>(), next.Node);
            return true;
        }

        // Reports whether the link had been live.
        bool Unlink()
        {
            lock (gate)
            {
                if (ended != null || !live.Task.IsCompleted) return false;
                live = Wait.Promise<Link>();
                tracker.Disconnect();
                return true;
            }
        }

        void Pushed(Link from, Update update)
        {
            lock (gate)
            {
                if (ended != null || from.Lost.IsCompleted) return;
                if (from == second && from != link && !TakeOver(from, update)) from.Close(CallException.Unavailable("the session changed during a move"));
                if (from != link) return;
                tracker.Apply(from.Node, update);
                live.TrySetResult(from);
                first.TrySetResult(true);
            }
        }
    }
}
