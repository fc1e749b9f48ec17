using System;
using System.Collections.Concurrent;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Lobbynode.Json;

namespace Lobbynode.Client
{
    // One WebSocket to one node, from dialing until it is lost. It always reads, which answers the
    // node's pings, so the lease lasts while the game's thread is busy.
    sealed class Link
    {
        const int HelloId = 1, ReadSize = 16 << 10, MaxFrame = 64 << 20;

        readonly ClientWebSocket socket = new ClientWebSocket();
        readonly CancellationTokenSource closing = new CancellationTokenSource();
        readonly SemaphoreSlim writing = new SemaphoreSlim(1);
        readonly TaskCompletionSource<CallException> lost = Wait.Promise<CallException>();
        readonly ConcurrentDictionary<uint, TaskCompletionSource<Reply>> pending = new ConcurrentDictionary<uint, TaskCompletionSource<Reply>>();
        readonly RoomCopy room = new RoomCopy();
        readonly Action<Link, Update> pushed;
        int lastId = HelloId;
        long heardTicks = Wait.Now.Ticks;
        volatile bool open;

        public string Node { get; }
        // Ends with the reason that the link was lost.
        public Task<CallException> Lost => lost.Task;

        // Told the `below` and the `tries` of each request to move. Set it before dialing.
        public Action<Link, uint, uint> AskedToMove;

        public Link(string node, Action<Link, Update> pushed)
        {
            Node = node;
            this.pushed = pushed;
        }

        // below is that of the move which this link follows, or 0.
        public void Dial(string credential, TimeSpan pingAfter, uint below)
        {
            _ = UntilLost(Read(new Writer().Field("id", HelloId).Field("credential", credential).Field("deltas", true).Field("movable", true).Field("below", below)));
            _ = UntilLost(Watch(pingAfter));
        }

        // Says that another link has taken over. The node answers the calls that it has, and closes this one.
        public void Depart() => _ = UntilLost(Write(new Writer().Field("id", NextId()).Field("moved", true)));

        // It does not wait for the closing handshake, which a dead node would never finish.
        public void Close(CallException why)
        {
            if (!lost.TrySetResult(why)) return;
            closing.Cancel();
            socket.Dispose();
            foreach (var call in pending.Values) call.TrySetException(Broken());
        }

        public async Task<Reply> Send(Call call, CancellationToken cancel)
        {
            var id = NextId();
            var reply = pending[id] = Wait.Promise<Reply>();
            try
            {
                if (Lost.IsCompleted) throw Broken();
                _ = UntilLost(Write(new Writer().Field("id", id).Field("method", call.Method).Optional("ageMs", call.Sending()).Raw("body", call.Body)));
                return await Wait.For(reply.Task, cancel);
            }
            finally
            {
                pending.TryRemove(id, out _);
            }
        }

        uint NextId() => (uint)Interlocked.Increment(ref lastId);

        // Why a socket closed is no answer to the calls that were on it.
        CallException Broken() => CallException.Unavailable($"the socket to {Node} closed: {Lost.Result.Message}", Lost.Result);

        async Task UntilLost(Task work)
        {
            try { await work; }
            catch (Exception e) // What a broken socket throws differs between runtimes.
            {
                Close(CallException.Unavailable($"no link to {Node}: {e.GetBaseException().Message}", e));
            }
        }

        async Task Write(Writer frame)
        {
            var bytes = new ArraySegment<byte>(Encoding.UTF8.GetBytes(frame.ToString()));
            await writing.WaitAsync(closing.Token);
            try { await socket.SendAsync(bytes, WebSocketMessageType.Text, true, closing.Token); }
            finally { writing.Release(); }
        }

        async Task Read(Writer hello)
        {
            socket.Options.KeepAliveInterval = TimeSpan.Zero;
            await socket.ConnectAsync(new Uri("ws" + Node.Substring("http".Length) + "/v1/socket"), closing.Token);
            Heard();
            await Write(hello);
            open = true;
            var buffer = new byte[ReadSize];
            for (var size = 0; !Lost.IsCompleted;)
            {
                if (size == MaxFrame) throw new FormatException($"a frame is over the limit of {MaxFrame} bytes");
                if (size == buffer.Length) Array.Resize(ref buffer, 2 * size);
                var part = await socket.ReceiveAsync(new ArraySegment<byte>(buffer, size, buffer.Length - size), closing.Token);
                if (part.MessageType == WebSocketMessageType.Close) throw new WebSocketException("the node closed the socket");
                Heard();
                size += part.Count;
                if (!part.EndOfMessage) continue;
                Receive(buffer, size);
                if (buffer.Length > ReadSize) buffer = new byte[ReadSize];
                size = 0;
            }
        }

        public void Receive(byte[] bytes, int size)
        {
            var frame = Parser.Parse(Parser.Decode(bytes, 0, size));
            if (Update.Read(frame["update"]) is Update update)
            {
                if (update.Delta != null) update.Room = room.Apply(update.Delta);
                else if (update.Room != null) room.Replace(update.Room);
                pushed(this, update);
                return;
            }
            if (frame["move"].IsObject) AskedToMove(this, frame["move"]["below"].UInt32(), frame["move"]["tries"].UInt32());
            var (id, error, roomId) = (frame["id"].UInt32(), SocketError.Read(frame["error"]), frame["pushedRoomId"].Text());
            if (id <= HelloId && error != null) Close(CallException.From(error));
            if (!pending.TryGetValue(id, out var call)) return;
            if (error != null) call.TrySetException(CallException.From(error));
            else if (roomId == "") call.TrySetResult(new Reply { Body = frame["body"] });
            else if (roomId == room.Room?.Id) call.TrySetResult(new Reply { Body = frame["body"], Room = room.Room });
            // The call is retried, and its answer then has the room.
            else call.TrySetException(new CallException("unknown", "unavailable", "the player changed rooms just before the reply"));
        }

        void Heard() => Interlocked.Exchange(ref heardTicks, Wait.Now.Ticks);

        // .NET hides WebSocket pings, so the client's is a frame with no method.
        async Task Watch(TimeSpan pingAfter)
        {
            for (; ; )
            {
                var heard = Interlocked.Read(ref heardTicks);
                var left = pingAfter - (Wait.Now - TimeSpan.FromTicks(heard));
                if (left > TimeSpan.Zero)
                {
                    await Task.Delay(left + TimeSpan.FromMilliseconds(1), closing.Token);
                    continue;
                }
                if (open) _ = UntilLost(Write(new Writer().Field("id", NextId())));
                await Task.Delay(pingAfter, closing.Token);
                if (heard == Interlocked.Read(ref heardTicks)) throw new TimeoutException("the node is silent");
            }
        }
    }
}
